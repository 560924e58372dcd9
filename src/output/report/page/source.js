/**
 * @typedef {object} SourceLine
 * @property {number} number 0 where lines are left out
 * @property {string} text
 * @property {number} [count] none if the line has no code
 */

// Comments, strings and keywords, as far as one line shows them in C and the languages like it.
const TOKENS = new RegExp(
  [
    /(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*+(?:\/|$| [^=;]*$))/,
    /("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])')/,
    /\b(break|case|catch|const|continue|default|do|else|enum|fn|for|goto|if|inline|let)\b/,
    /\b(match|return|sizeof|static|struct|switch|throw|try|typedef|void|while)\b/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

/** @param {string} text */
function highlighted(text) {
  /** @type {Child[]} */
  const parts = [];
  let done = 0;
  for (const { 0: token, 1: comment, 2: string, index } of text.matchAll(TOKENS)) {
    const kind = comment ? "comment" : string ? "string" : "keyword";
    parts.push(text.slice(done, index), make("span", kind, token));
    done = index + token.length;
  }
  return [...parts, text.slice(done)];
}

/**
 * The file's excerpts, and its other lines with code, which have no text.
 * @param {SourceFile} file
 */
function linesOf({ excerpts, number, count }) {
  /** @type {Map<number, SourceLine>} */
  const lines = new Map();
  for (const [first, texts] of excerpts) {
    texts.forEach((text, at) => lines.set(first + at, { number: first + at, text }));
  }
  number.forEach((line, at) => {
    lines.set(line, { number: line, text: lines.get(line)?.text ?? "", count: count[at] });
  });
  const sorted = [...lines.values()].sort((a, b) => a.number - b.number);
  if (excerpts.length === 0) return sorted;
  return sorted.flatMap((line, at) =>
    at > 0 && sorted[at - 1].number + 1 < line.number ? [{ number: 0, text: "" }, line] : line,
  );
}

class SourceView {
  /** @param {ReportData} data */
  constructor({ files, coverage }) {
    this.files = files;
    this.file = files[0];
    /** @type {SourceLine[]} */
    this.lines = [];
    this.hottest = 0;
    this.listed = indices(files.length);
    this.verdict = coverage?.caveat ? "seen" : "run";
    byId("source-unrun").textContent = `Next line not ${this.verdict}`;
    const libraries = coverage?.systemLibraries ? "The system's libraries are left out." : "";
    byId("source-note").textContent = `${coverage?.caveat ?? ""} ${libraries}`.trim();

    this.list = new Grid("source-files", {
      columns: [
        { title: "File", className: "name" },
        { title: `Lines ${this.verdict}`, className: "number" },
      ],
      rowHeight: 28,
      row: (row) => ({ cells: SourceView.fileCells(files[this.listed[row]]) }),
      select: (row) => this.open(files[this.listed[row]]),
    });
    this.grid = new Grid("source-lines", {
      columns: [
        { title: "Line", className: "line" },
        { title: "Count", className: "count", help: "How often the line ran" },
        { title: "Branches", className: "branches minor", help: "Directions that were taken" },
        { title: "Source", className: "code" },
      ],
      rowHeight: 21,
      row: (row) => this.lineRow(this.lines[row]),
      select: (row) => this.describe(this.lines[row]),
    });
    onSearch("source-search", (text) => this.filter(text));
    byId("source-hottest").addEventListener("click", () => this.goToHottest());
    byId("source-unrun").addEventListener("click", () => this.goToUnrun());
    this.filter("");
  }

  /** @param {SourceFile} file */
  static fileCells({ path, lines: [run, total] }) {
    const name = make("span", "", baseName(path));
    name.title = path;
    return [[name], [meter(run / total, "covered"), percentage(run, total)]];
  }

  /** @param {string} text */
  filter(text) {
    const { files } = this;
    this.listed = indices(files.length).filter((at) => files[at].path.toLowerCase().includes(text));
    this.list.reset(this.listed.length);
    this.list.moveTo(0);
  }

  /**
   * @param {number} file
   * @param {number} line
   */
  show(file, line) {
    /** @type {HTMLInputElement} */ (byId("source-search")).value = "";
    this.listed = indices(this.files.length);
    this.list.reset(this.listed.length);
    this.list.moveTo(file);
    const row = this.lines.findIndex(({ number }) => number >= line);
    this.grid.moveTo(row, true);
  }

  /** @param {SourceFile} file */
  open(file) {
    this.file = file;
    this.lines = linesOf(file);
    this.hottest = file.count.reduce((most, count) => Math.max(most, count), 0);
    const ratio = (/** @type {Ratio} */ [run, total], /** @type {string} */ plural) =>
      `${grouped(run)} of ${counted(total, plural)}`;
    const figures = [ratio(file.lines, "lines")];
    if (file.branches[1] !== 0) figures.push(ratio(file.branches, "branch directions"));
    byId("source-path").replaceChildren(
      make("strong", "", file.path),
      make("span", "", `${figures.join(" and ")} ${this.verdict}`),
    );
    byId("source-withheld").textContent =
      file.withheld && `The text is not in this report: ${file.withheld}.`;
    byId("source-unrun").toggleAttribute("disabled", !file.count.includes(0));
    const longest = this.lines.reduce((most, { text }) => Math.max(most, text.length), 0);
    this.grid.host.style.setProperty("--longest", `${longest + 3}ch`);
    this.grid.reset(this.lines.length);
    this.goToHottest();
  }

  goToHottest() {
    const row = this.lines.findIndex(({ count }) => count === this.hottest);
    this.grid.moveTo(row, true);
  }

  /** Past the stretch that the cursor is in, and round to the top. */
  goToUnrun() {
    const { lines } = this;
    let from = this.grid.cursor;
    if (lines[from].count === 0) while (from + 1 < lines.length && !lines[from + 1].count) ++from;
    const next = lines.findIndex(({ count }, row) => row > from && count === 0);
    this.grid.moveTo(next >= 0 ? next : lines.findIndex(({ count }) => count === 0), true);
  }

  /** @param {SourceLine} line */
  lineRow({ number, text, count }) {
    if (number === 0) return { cells: [["⋯"], [], [], []], className: "elided" };
    if (count === undefined) return { cells: [[String(number)], [], [], highlighted(text)] };
    const directions = (this.file.outcomes[number] ?? []).flat();
    const taken = directions.filter(Boolean).length;
    return {
      cells: [
        [String(number)],
        [meter(count && count / this.hottest), make("span", "", grouped(count))],
        directions.length ? [`${taken}/${directions.length}`] : [],
        highlighted(text),
      ],
      className: count === 0 ? "unrun" : taken < directions.length ? "partly" : "ran",
    };
  }

  /** @param {SourceLine} line */
  describe({ number, count }) {
    const most = 8;
    const outcomes = this.file.outcomes[number] ?? [];
    const facts = [
      count === undefined ? "no code" : count ? `ran ${counted(count, "times")}` : "",
      count === 0 ? `not ${this.verdict}` : "",
      ...outcomes
        .slice(0, most)
        .map(([taken, not]) => `a branch taken ${grouped(taken)}, not taken ${grouped(not)}`),
      outcomes.length > most ? `and ${grouped(outcomes.length - most)} more` : "",
    ];
    byId("source-detail").replaceChildren(
      make("strong", "", number ? `Line ${number}` : "Lines left out"),
      make("span", "", facts.filter(Boolean).join("; ")),
    );
  }
}
