// A Flame with the links that preorder leaves implicit. The root is node 0.
class FlameTree {
  /** @param {Flame} flame */
  constructor(flame) {
    const size = flame.depth.length;
    this.flame = flame;
    this.start = new Float64Array(size);
    this.parent = new Int32Array(size).fill(-1);
    this.next = new Int32Array(size).fill(-1);
    this.previous = new Int32Array(size).fill(-1);
    const path = [0];
    for (let node = 1; node < size; ++node) {
      const depth = flame.depth[node];
      const elder = path[depth] ?? -1;
      this.parent[node] = path[depth - 1];
      this.previous[node] = elder;
      if (elder >= 0) this.next[elder] = node;
      this.start[node] = elder >= 0 ? this.end(elder) : this.start[path[depth - 1]];
      path.length = depth;
      path.push(node);
    }
  }

  /** @param {number} node */
  end(node) {
    return this.start[node] + this.flame.total[node];
  }

  /** @param {number} node */
  child(node) {
    return this.parent[node + 1] === node ? node + 1 : -1;
  }

  /**
   * The weight of the nodes that pass, with what is inside another counted once.
   * @param {(node: number) => boolean} passes
   */
  weigh(passes) {
    const { depth, total } = this.flame;
    let sum = 0;
    let inside = Infinity;
    for (let node = 1; node < depth.length; ++node) {
      if (depth[node] > inside) continue;
      inside = passes(node) ? depth[node] : Infinity;
      if (inside !== Infinity) sum += total[node];
    }
    return sum;
  }
}

class FlameGraph {
  static LEVELS = 40; // drawn from the focus down; zooming in shows deeper ones
  static CALLERS = 3; // drawn above it, the root among them
  static NARROWEST = 3; // pixels

  /**
   * @param {Catalogue} catalogue
   * @param {Theme} theme
   */
  constructor(catalogue, theme) {
    this.catalogue = catalogue;
    this.theme = theme;
    const trees = catalogue.data.flames.map((flame) => new FlameTree(flame));
    this.trees = trees;
    this.tree = trees[0];
    this.focus = 0; // fills the width
    this.cursor = 0;
    this.search = "";
    this.levels = 0;
    this.chart = new BarChart("flame-chart", theme, () => this.draw());

    const title = (/** @type {Unit} */ unit) => (unit === "nanoseconds" ? "time" : unit);
    const titles = trees.map(({ flame }) => capitalised(title(flame.unit)));
    offer("flame-measure", titles, (index) => this.choose(trees[index]));
    onSearch("flame-search", (text) => {
      this.search = text;
      this.draw();
    });
    byId("flame-reset").addEventListener("click", () => this.zoom(0));
    onKeys(this.chart.host, {
      ArrowUp: () => this.moveTo(this.tree.parent[this.cursor]),
      ArrowDown: () => this.moveTo(this.tree.child(this.cursor)),
      ArrowLeft: () => this.moveTo(this.tree.previous[this.cursor]),
      ArrowRight: () => this.moveTo(this.tree.next[this.cursor]),
      Enter: () => this.zoom(this.cursor),
      Escape: () => this.zoom(0),
    });
    this.choose(trees[0]);
  }

  /** @param {FlameTree} tree */
  choose(tree) {
    const { stacks, folded, unit } = tree.flame;
    this.tree = tree;
    this.levels = 0;
    /** @type {HTMLSelectElement} */ (byId("flame-measure")).selectedIndex =
      this.trees.indexOf(tree);
    byId("flame-note").textContent =
      (stacks ? "Each function is above those that it called. " : "") +
      (stacks ? "" : `The ${unit} have no call stacks, so functions are grouped by image. `) +
      (folded ? `The lightest ${counted(folded, "paths")} are left in their callers. ` : "") +
      "Click to zoom, or use the arrow keys, Enter and Escape.";
    this.zoom(0);
  }

  /**
   * Zooms to a function's heaviest node. False if it has none.
   * @param {number} index
   */
  find(index) {
    const tree = [this.tree, ...this.trees].find(({ flame }) => flame.subject.includes(index));
    if (!tree) return false;
    if (tree !== this.tree) this.choose(tree);
    const { subject, total } = tree.flame;
    const nodes = indices(subject.length).filter((node) => subject[node] === index);
    this.zoom(nodes.reduce((best, node) => (total[node] > total[best] ? node : best)));
    return true;
  }

  /** @param {number} node */
  zoom(node) {
    this.focus = this.cursor = node;
    this.draw();
  }

  /**
   * Zooms as far as is needed to show the cursor there.
   * @param {number} node
   */
  moveTo(node) {
    if (node < 0) return;
    const { depth, total } = this.tree.flame;
    const below = depth[node] - depth[this.focus];
    const pixels = (total[node] / total[this.focus]) * this.chart.width;
    if (below <= 0 || below >= FlameGraph.LEVELS || pixels < FlameGraph.NARROWEST) {
      this.focus = node;
    }
    this.cursor = node;
    this.draw();
  }

  /** @param {number} node */
  name(node) {
    const subject = this.tree.flame.subject[node];
    return typeof subject === "string" ? subject : this.catalogue.data.functions.name[subject];
  }

  /** @param {number} node */
  matches(node) {
    const subject = this.tree.flame.subject[node];
    const name =
      typeof subject === "string" ? subject.toLowerCase() : this.catalogue.lowerNames[subject];
    return name.includes(this.search);
  }

  /** @param {number} node */
  describe(node) {
    const { unit, total, self } = this.tree.flame;
    const lines = [`${quantity(total[node], unit)}, ${percentage(total[node], total[0])} of all`];
    if (self[node] !== 0 && self[node] !== total[node]) {
      lines.push(`${quantity(self[node], unit)} in itself`);
    }
    return [this.name(node), ...lines];
  }

  /**
   * @param {number} node
   * @param {number} level
   * @param {boolean} above the focus
   * @returns {Bar}
   */
  bar(node, level, above) {
    const subject = this.tree.flame.subject[node];
    const quiet = above || typeof subject === "string" || !this.matches(node);
    return {
      start: this.tree.start[node],
      end: this.tree.end(node),
      level,
      label: this.name(node),
      colour: quiet ? this.theme.value("quiet") : this.catalogue.colour(subject),
      quiet,
      outlined: node === this.cursor && node !== this.focus,
      describe: () => this.describe(node),
      open: () => this.zoom(node),
    };
  }

  /**
   * Adds `node` and what is wide enough beneath it.
   * @param {Bar[]} bars
   * @param {number} node
   * @param {number} level
   */
  addSubtree(bars, node, level) {
    const { depth, total, self } = this.tree.flame;
    bars.push(this.bar(node, level, false));
    const narrowest = (total[this.focus] * FlameGraph.NARROWEST) / this.chart.width;
    const isLast = depth[node] - depth[this.focus] + 1 >= FlameGraph.LEVELS;
    let start = this.tree.start[node];
    let child = this.tree.child(node);
    for (; child >= 0 && !isLast && total[child] >= narrowest; child = this.tree.next[child]) {
      this.addSubtree(bars, child, level + 1);
      start = this.tree.end(child);
    }
    const end = this.tree.end(node) - self[node];
    if (end - start < narrowest) return;
    const label = isLast ? "deeper calls" : "functions too narrow to draw";
    bars.push({
      start,
      end,
      level: level + 1,
      label,
      colour: this.theme.value("quiet"),
      quiet: true,
      describe: () => [capitalised(label), quantity(end - start, this.tree.flame.unit)],
      open: () => this.zoom(node === this.focus && child >= 0 ? child : node),
    });
  }

  draw() {
    const { tree, focus } = this;
    const callers = [];
    for (let node = tree.parent[focus]; node >= 0; node = tree.parent[node]) callers.push(node);
    const skipped = callers.splice(FlameGraph.CALLERS - 1, callers.length - FlameGraph.CALLERS);
    const bars = callers.reverse().map((node, level) => this.bar(node, level, true));
    if (skipped.length) bars[0].label += `, and ${grouped(skipped.length)} more above`;
    this.addSubtree(bars, focus, bars.length);

    // It does not shrink, or the page would jump under the pointer.
    this.levels = bars.reduce((most, bar) => Math.max(most, bar.level + 1), this.levels);
    this.chart.frame({ start: tree.start[focus], end: tree.end(focus), levels: this.levels });
    this.chart.show(bars);

    const [name, ...facts] = this.describe(this.cursor);
    const subject = tree.flame.subject[this.cursor];
    const links = typeof subject === "string" ? [] : this.catalogue.links(subject, "flame");
    byId("flame-detail").replaceChildren(
      make("strong", "", name),
      make("span", "", facts.join("; ")),
      ...links,
    );
    const found = this.search ? tree.weigh((node) => this.matches(node)) : 0;
    byId("flame-found").textContent = this.search
      ? `${percentage(found, tree.flame.total[0])} matches`
      : "";
    byId("flame-reset").toggleAttribute("disabled", focus === 0);
  }
}
