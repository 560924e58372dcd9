/**
 * @typedef {object} Bar
 * @property {number} start
 * @property {number} end
 * @property {number} level 0 is the top
 * @property {string} label
 * @property {string} colour empty for a heading
 * @property {number} [height] the part of its level that it fills
 * @property {boolean} [quiet] its colour is near the background's
 * @property {boolean} [outlined]
 * @property {() => string[]} [describe] a name, and then lines about it
 * @property {() => void} [open]
 */

// Labelled bars on levels, drawn by ECharts. The flame graph and the timeline are both that.
class BarChart {
  static LEVEL = 21; // pixels

  /**
   * @param {string} id
   * @param {Theme} theme
   * @param {() => void} redraw for when the width or the colours change
   */
  constructor(id, theme, redraw) {
    this.host = byId(id);
    this.theme = theme;
    /** @type {Bar[]} */
    this.bars = [];
    this.width = this.host.clientWidth;
    this.chart = echarts.init(this.host, null, { width: this.width, height: BarChart.LEVEL });
    this.chart.on("click", ({ dataIndex }) => this.bars[dataIndex]?.open?.());
    this.chart.on("mousemove", ({ dataIndex, event }) => {
      const lines = this.bars[dataIndex]?.describe?.();
      if (lines && event?.event instanceof MouseEvent) BarChart.showTip(lines, event.event);
    });
    this.chart.on("mouseout", BarChart.hideTip);
    addEventListener("scroll", BarChart.hideTip);
    theme.addEventListener("change", redraw);
    new ResizeObserver(() => {
      if (this.host.clientWidth === this.width) return;
      this.width = this.host.clientWidth;
      requestAnimationFrame(redraw);
    }).observe(this.host);
  }

  /**
   * The library's own tooltip is made of markup, so it is not used.
   * @param {string[]} lines
   * @param {MouseEvent} mouse
   */
  static showTip([name, ...lines], { clientX, clientY }) {
    const tip = byId("tip");
    tip.replaceChildren(make("strong", "", name), ...lines.map((line) => make("div", "", line)));
    tip.hidden = false;
    const right = document.documentElement.clientWidth - tip.offsetWidth - 8;
    const fitsBelow = clientY + 18 + tip.offsetHeight < innerHeight;
    const top = fitsBelow ? clientY + 18 : clientY - 10 - tip.offsetHeight;
    tip.style.transform = `translate(${clamp(clientX + 12, 8, right)}px, ${top}px)`;
  }

  static hideTip() {
    byId("tip").hidden = true;
  }

  /**
   * Lays out the axes, and whatever `more` adds to them.
   * @param {{start: number, end: number, levels: number, above?: number, below?: number}} frame
   * @param {import("echarts").EChartsOption} more
   */
  frame({ start, end, levels, above = 0, below = 0 }, more = {}) {
    const height = above + levels * BarChart.LEVEL + below;
    if (this.chart.getWidth() !== this.width || this.chart.getHeight() !== height) {
      this.chart.resize({ width: this.width, height });
    }
    this.chart.setOption({
      animation: false,
      ...more,
      grid: { left: 0, right: 0, top: above, bottom: below, outerBoundsMode: "none" },
      xAxis: { type: "value", show: false, min: start, max: end, ...more.xAxis },
      yAxis: { type: "value", show: false, min: 0, max: levels, inverse: true },
    });
  }

  /** @param {Bar[]} bars only those in sight, since each costs some microseconds */
  show(bars) {
    BarChart.hideTip();
    this.bars = bars;
    const [ink, muted, font] = ["ink", "muted", "sans"].map((name) => this.theme.value(name));
    /** @type {import("echarts").CustomSeriesRenderItem} */
    const renderItem = ({ dataIndex }, api) => {
      const bar = bars[dataIndex];
      const [from, top] = api.coord([bar.start, bar.level]);
      const x = clamp(from, 0, this.width - 2);
      const width = Math.max(Math.min(api.coord([bar.end, 0])[0], this.width) - x - 1, 2);
      const height = Math.max((BarChart.LEVEL - 1) * (bar.height ?? 1), 1);
      const inset = bar.colour ? 5 : 0;
      return {
        type: "rect",
        shape: { x, y: top + BarChart.LEVEL - 1 - height, width, height, r: width > 8 ? 3 : 0 },
        style: { fill: bar.colour || "none", stroke: ink, lineWidth: bar.outlined ? 2 : 0 },
        z2: bar.outlined ? 2 : 0,
        silent: !bar.describe,
        textConfig: { position: "insideLeft", distance: inset },
        textContent: {
          type: "text",
          style: {
            text: width > 28 ? bar.label : "",
            width: width - 2 * inset,
            overflow: "truncate",
            ellipsis: "…",
            fill: bar.quiet || !bar.colour ? muted : "#1d1712",
            fontFamily: font,
            fontSize: 12,
            fontWeight: bar.colour ? 400 : 600,
          },
        },
      };
    };
    const data = bars.map(({ start, level }) => [start, level]);
    this.chart.setOption({ series: { type: "custom", renderItem, data, progressive: 0 } });
  }
}
