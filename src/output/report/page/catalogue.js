// What the sections share: the data, a function's colour, and the ways from one to another.
class Catalogue {
  /**
   * @param {ReportData} data
   * @param {Theme} theme
   */
  constructor(data, theme) {
    this.data = data;
    this.theme = theme;
    this.lowerNames = data.functions.name.map((name) => name.toLowerCase());
    /** The images that have functions, the hottest first. */
    this.families = new Map([...new Set(data.functions.image)].map((image, at) => [image, at]));
    /** @type {FlameGraph | undefined} */
    this.flame = undefined;
    /** @type {SourceView | undefined} */
    this.source = undefined;
  }

  /** @param {number} index of a function */
  colour(index) {
    return this.theme.colour(index, this.families.get(this.data.functions.image[index]) ?? 0);
  }

  /** @param {number} index of a function */
  imageName(index) {
    return this.data.images[this.data.functions.image[index]]?.name ?? "";
  }

  /**
   * False if the function has no lines.
   * @param {number} index
   */
  showSource(index) {
    const { file, line } = this.data.functions;
    if (!this.source || file[index] < 0) return false;
    this.source.show(file[index], line[index]);
    Catalogue.goTo("source", "source-lines");
    return true;
  }

  /** @param {number} index */
  showFlame(index) {
    if (this.flame?.find(index)) Catalogue.goTo("flame", "flame-chart");
  }

  /**
   * @param {string} section
   * @param {string} widget
   */
  static goTo(section, widget) {
    byId(section).scrollIntoView();
    byId(widget).focus({ preventScroll: true });
  }

  /**
   * Buttons that show a function in the other sections.
   * @param {number} index
   * @param {"flame" | "functions"} from
   */
  links(index, from) {
    const { functions, files, flames } = this.data;
    const links = [];
    if (from !== "flame" && flames.some(({ subject }) => subject.includes(index))) {
      links.push(button("Flame graph", () => this.showFlame(index)));
    }
    if (functions.file[index] >= 0) {
      const place = `${baseName(files[functions.file[index]].path)}:${functions.line[index]}`;
      links.push(button(place, () => this.showSource(index)));
    }
    return links;
  }
}
