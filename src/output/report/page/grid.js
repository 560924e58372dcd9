/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className
 * @property {string} [help]
 * @property {() => void} [sort]
 */

/**
 * @typedef {object} GridOptions
 * @property {Column[]} columns
 * @property {number} rowHeight in pixels
 * @property {(row: number) => {cells: Child[][], className?: string}} row
 * @property {(row: number) => void} [select] the cursor came to it
 * @property {(row: number) => void} [open] by Enter, or a double click
 */

// A table of any length: only the rows in sight are elements.
class Grid {
  /**
   * @param {string} id of an empty element, which scrolls
   * @param {GridOptions} options
   */
  constructor(id, options) {
    this.options = options;
    this.count = 0;
    this.cursor = -1;
    /** @type {Map<number, HTMLElement>} */
    this.shown = new Map();
    this.headings = options.columns.map((column) => Grid.heading(column));
    this.body = make("div", "rows");
    this.body.role = "rowgroup";
    const head = make("div", "row head", ...this.headings);
    head.role = "row";
    this.host = byId(id);
    this.host.role = "grid";
    this.host.tabIndex = 0;
    this.host.style.setProperty("--row", `${options.rowHeight}px`);
    this.host.append(head, this.body);
    this.host.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.host);

    const step = (/** @type {number} */ rows) => this.moveTo(this.cursor + rows);
    onKeys(this.host, {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      PageDown: () => step(this.rowsInSight() - 1),
      PageUp: () => step(1 - this.rowsInSight()),
      Home: () => this.moveTo(0),
      End: () => this.moveTo(this.count - 1),
      Enter: () => this.cursor >= 0 && options.open?.(this.cursor),
    });
  }

  /** @param {Column} column */
  static heading({ title, className, help, sort }) {
    const heading = make("div", className, sort ? button(title, sort) : title);
    heading.role = "columnheader";
    if (help) heading.title = help;
    return heading;
  }

  /**
   * @param {number} column
   * @param {boolean} descending
   */
  markSorted(column, descending) {
    for (const heading of this.headings) heading.ariaSort = null;
    this.headings[column].ariaSort = descending ? "descending" : "ascending";
  }

  /**
   * All the rows are new.
   * @param {number} count
   */
  reset(count) {
    this.count = count;
    this.cursor = -1;
    this.shown.clear();
    this.body.replaceChildren();
    this.body.style.height = `${count * this.options.rowHeight}px`;
    this.host.ariaRowCount = String(count + 1);
    this.host.removeAttribute("aria-activedescendant");
    this.host.scrollTop = 0;
    this.draw();
  }

  rowsInSight() {
    return Math.floor((this.host.clientHeight - this.body.offsetTop) / this.options.rowHeight);
  }

  /**
   * @param {number} row
   * @param {boolean} withContext put it some way down, and not just in sight
   */
  moveTo(row, withContext = false) {
    if (this.count === 0) return;
    this.cursor = clamp(row, 0, this.count - 1);
    const { rowHeight } = this.options;
    const top = this.cursor * rowHeight;
    this.host.scrollTop = withContext
      ? top - Math.floor(this.rowsInSight() / 3) * rowHeight
      : clamp(this.host.scrollTop, top - (this.rowsInSight() - 1) * rowHeight, top);
    this.host.setAttribute("aria-activedescendant", `${this.host.id}-${this.cursor}`);
    this.draw();
    this.options.select?.(this.cursor);
  }

  draw() {
    const spare = 8;
    const top = Math.floor(this.host.scrollTop / this.options.rowHeight);
    const first = Math.max(top - spare, 0);
    const end = Math.min(top + this.rowsInSight() + spare, this.count);
    for (const [row, element] of this.shown) {
      if (row >= first && row < end) continue;
      element.remove();
      this.shown.delete(row);
    }
    // In the order of the rows, so that text can be selected across them.
    for (let row = end - 1; row >= first; --row) {
      const element =
        this.shown.get(row) ?? this.body.insertBefore(this.build(row), this.after(row));
      this.shown.set(row, element);
      element.ariaSelected = String(row === this.cursor);
    }
  }

  /** @param {number} row */
  after(row) {
    return this.shown.get(row + 1) ?? null;
  }

  /** @param {number} row */
  build(row) {
    const { cells, className = "" } = this.options.row(row);
    const element = make("div", `row ${className}`);
    cells.forEach((children, column) => {
      const cell = make("div", this.options.columns[column].className, ...children);
      cell.role = "gridcell";
      element.append(cell);
    });
    element.id = `${this.host.id}-${row}`;
    element.role = "row";
    element.ariaRowIndex = String(row + 2);
    element.style.top = `${row * this.options.rowHeight}px`;
    element.addEventListener("click", () => this.moveTo(row));
    element.addEventListener("dblclick", () => this.options.open?.(row));
    return element;
  }
}
