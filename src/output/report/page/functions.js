class FunctionTable {
  /** @param {Catalogue} catalogue */
  constructor(catalogue) {
    const { name, measures } = catalogue.data.functions;
    this.catalogue = catalogue;
    this.hasImages = [...catalogue.families.keys()].filter((image) => image >= 0).length > 1;
    const imageNames = name.map((_, index) => catalogue.imageName(index).toLowerCase());
    this.imageNames = imageNames;

    /** @type {(Column & {keys: (string | number)[]})[]} */
    const columns = [{ title: "Function", className: "name", keys: catalogue.lowerNames }];
    if (this.hasImages) {
      columns.push({ title: "Image", className: "image minor", keys: imageNames });
    }
    const firstMeasure = columns.length;
    measures.forEach(({ title, help, whole, values }, at) => {
      const className = `number${whole ? " share" : ""}${at < 2 ? "" : " minor"}`;
      columns.push({ title, help, className, keys: values });
    });
    this.columns = columns;

    this.sorted = indices(name.length);
    this.rows = this.sorted;
    this.sortedBy = -1;
    this.descending = false;
    this.search = "";
    this.grid = new Grid("function-table", {
      columns: columns.map((column, at) => ({ ...column, sort: () => this.sort(at) })),
      rowHeight: 28,
      row: (row) => ({ cells: this.cells(this.rows[row]) }),
      select: (row) => this.select(this.rows[row]),
      open: (row) => catalogue.showSource(this.rows[row]) || catalogue.showFlame(this.rows[row]),
    });
    onSearch("function-search", (text) => {
      this.search = text;
      this.filter();
    });
    this.sort(firstMeasure);
  }

  /**
   * Figures start from the greatest, and names from A. Ties stay hottest first.
   * @param {number} column
   */
  sort(column) {
    const { keys } = this.columns[column];
    this.descending = column === this.sortedBy ? !this.descending : typeof keys[0] === "number";
    this.sortedBy = column;
    const sign = this.descending ? -1 : 1;
    this.sorted.sort((a, b) => (keys[a] === keys[b] ? a - b : keys[a] < keys[b] ? -sign : sign));
    this.grid.markSorted(column, this.descending);
    this.filter();
  }

  filter() {
    const { search, sorted, imageNames, hasImages } = this;
    const names = this.catalogue.lowerNames;
    this.rows = sorted.filter(
      (index) => names[index].includes(search) || (hasImages && imageNames[index].includes(search)),
    );
    this.grid.reset(this.rows.length);
    const all = counted(sorted.length, "rows");
    byId("function-count").textContent = search ? `${grouped(this.rows.length)} of ${all}` : all;
    byId("function-detail").replaceChildren();
    this.grid.moveTo(0);
  }

  /** @param {number} index */
  cells(index) {
    const { name, measures } = this.catalogue.data.functions;
    /** @type {Child[][]} */
    const cells = [[name[index]]];
    if (this.hasImages) cells.push([this.catalogue.imageName(index)]);
    for (const { values, unit, whole } of measures) {
      const value = values[index];
      const text = value ? make("span", "", figure(value, unit)) : make("span", "muted", "–");
      const share = make("span", "percent", value && whole ? percentage(value, whole) : "");
      cells.push(whole ? [meter(value / whole), text, share] : [text]);
    }
    return cells;
  }

  /** @param {number} index */
  select(index) {
    const { name, address } = this.catalogue.data.functions;
    const place = [address[index], this.catalogue.imageName(index)].filter(Boolean).join(" in ");
    byId("function-detail").replaceChildren(
      make("strong", "", name[index]),
      make("span", "", place),
      ...this.catalogue.links(index, "functions"),
    );
  }
}
