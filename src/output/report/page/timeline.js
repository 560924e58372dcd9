class TimelineView {
  static LEVELS = 28; // of calls, shared among the tracks when all are shown
  static LEVELS_ALONE = 128;
  static TRACKS = 16; // that are shown together
  static NARROWEST = 3; // pixels; narrower neighbours are drawn as one

  /**
   * @param {Catalogue} catalogue
   * @param {Theme} theme
   */
  constructor(catalogue, theme) {
    const { timeline, functions } = catalogue.data;
    this.catalogue = catalogue;
    this.theme = theme;
    this.timeline = timeline;
    this.functions = new Map(functions.name.map((name, index) => [name, index]));
    this.length = Math.max(timeline.length, 1);
    this.start = 0;
    this.end = this.length;
    /** @type {{track: Track, level: number, levels: number}[]} */
    this.rows = [];
    this.chart = new BarChart("timeline-chart", theme, () => this.layOut());
    this.chart.chart.on("datazoom", (/** @type {any} */ event) => {
      const { start, end } = event.batch?.[0] ?? event;
      [this.start, this.end] = [start, end].map((percent) => (percent / 100) * this.length);
      this.draw();
    });
    // The library would keep the wheel from scrolling the page.
    this.chart.host.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), {
      capture: true,
      passive: true,
    });

    const { tracks } = timeline;
    const first = tracks.slice(0, TimelineView.TRACKS);
    const all = first.length < tracks.length ? `First ${first.length} tracks` : "All tracks";
    const titles = tracks.length > 1 ? [all, ...tracks.map(({ title }) => title)] : [];
    offer("timeline-track", titles, (at) => this.choose(at === 0 ? first : [tracks[at - 1]]));
    const actions = {
      "+": () => this.adjust(0, 0.5),
      "=": () => this.adjust(0, 0.5),
      "-": () => this.adjust(0, 2),
      ArrowLeft: () => this.adjust(-0.2, 1),
      ArrowRight: () => this.adjust(0.2, 1),
      Escape: () => this.zoom(0, this.length),
    };
    onKeys(this.chart.host, actions);
    byId("timeline-in").addEventListener("click", actions["+"]);
    byId("timeline-out").addEventListener("click", actions["-"]);
    byId("timeline-reset").addEventListener("click", actions.Escape);
    byId("timeline-note").textContent = [
      ...timeline.notes,
      "Click to zoom and drag to move, or use +, −, the arrow keys and Escape.",
    ].join(" ");
    this.choose(first);
  }

  /** @param {Track[]} tracks */
  choose(tracks) {
    const stacks = tracks.filter(({ kind }) => kind === "calls").length;
    const most =
      tracks.length === 1
        ? TimelineView.LEVELS_ALONE
        : Math.max(Math.floor(TimelineView.LEVELS / Math.max(stacks, 1)), 4);
    let next = 0;
    this.rows = tracks.map((track) => {
      const deepest = track.depth.reduce((depth, each) => Math.max(depth, each), 0);
      const levels = track.kind === "counter" ? 1 : Math.min(deepest + 1, most);
      next += 1 + levels;
      return { track, level: next - levels, levels };
    });
    this.layOut();
  }

  layOut() {
    const [muted, line, accent, quiet, font] = ["muted", "line", "accent", "quiet", "sans"].map(
      (name) => this.theme.value(name),
    );
    const levels = this.rows.reduce((sum, row) => sum + 1 + row.levels, 0);
    const common = { filterMode: /** @type {const} */ ("none"), minValueSpan: 1 };
    this.chart.frame(
      { start: 0, end: this.length, levels, above: 24, below: 34 },
      {
        xAxis: {
          show: true,
          position: "top",
          minInterval: 1,
          splitNumber: Math.max(Math.floor(this.chart.width / 150), 2),
          axisLine: { show: false },
          axisTick: { show: false },
          splitLine: { lineStyle: { color: line } },
          axisLabel: {
            color: muted,
            fontFamily: font,
            fontSize: 11,
            showMinLabel: false,
            showMaxLabel: false,
            hideOverlap: true,
            formatter: (/** @type {number} */ time) => figure(time, this.timeline.unit, 12),
          },
        },
        dataZoom: [
          { ...common, type: "inside", zoomOnMouseWheel: "ctrl", preventDefaultMouseMove: false },
          {
            ...common,
            type: "slider",
            left: 4,
            right: 8,
            bottom: 6,
            height: 14,
            brushSelect: false,
            showDetail: false,
            showDataShadow: false,
            borderColor: line,
            fillerColor: quiet,
            handleStyle: { color: accent, borderColor: accent },
          },
        ],
      },
    );
    this.draw();
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  zoom(start, end) {
    const width = clamp(end - start, 1, this.length);
    const from = clamp(start, 0, this.length - width);
    const percent = 100 / this.length;
    this.chart.chart.dispatchAction({
      type: "dataZoom",
      start: from * percent,
      end: (from + width) * percent,
    });
  }

  /**
   * @param {number} shift in widths
   * @param {number} scale of the width
   */
  adjust(shift, scale) {
    const width = this.end - this.start;
    const middle = this.start + width * (0.5 + shift);
    this.zoom(middle - (width * scale) / 2, middle + (width * scale) / 2);
  }

  /**
   * With some room on both sides.
   * @param {number} start
   * @param {number} end
   */
  zoomAround(start, end) {
    const room = end > start ? (end - start) / 10 : Math.max((this.end - this.start) / 20, 1);
    this.zoom(start - room, end + room);
  }

  /**
   * @param {Track} track
   * @param {number} at
   * @param {number} level
   * @param {number} highest of a counter's levels
   * @returns {Bar & {members: number}}
   */
  bar({ kind, title, start, length, subject }, at, level, highest) {
    const { unit, names } = this.timeline;
    const isCounter = kind === "counter";
    const name = isCounter ? `${title}: ${grouped(subject[at])}` : names[subject[at]];
    const known = kind === "calls" ? this.functions.get(name) : undefined;
    const family = isCounter ? Theme.GREEN : title.endsWith(" gaps") ? Theme.RED : Theme.BLUE;
    const bar = {
      start: start[at],
      end: isCounter ? (start[at + 1] ?? this.length) : start[at] + length[at],
      level,
      members: 1,
      label: isCounter ? "" : name,
      colour:
        known === undefined
          ? this.theme.colour(isCounter ? 0 : subject[at], family)
          : this.catalogue.colour(known),
      height: isCounter ? subject[at] / highest : 1,
      describe: () => [
        bar.members > 1 ? `${name}, and ${grouped(bar.members - 1)} more` : name,
        `from ${quantity(bar.start, unit, 12)}`,
        ...(bar.end > bar.start ? [`for ${quantity(bar.end - bar.start, unit)}`] : []),
      ],
      open: () => this.zoomAround(bar.start, bar.end),
    };
    return bar;
  }

  draw() {
    const { start, end } = this;
    const narrowest = ((end - start) * TimelineView.NARROWEST) / this.chart.width;
    /** @type {Bar[]} */
    const bars = [];
    for (const { track, level, levels } of this.rows) {
      const isCounter = track.kind === "counter";
      const highest = isCounter ? track.subject.reduce((a, b) => Math.max(a, b), 1) : 1;
      /** @type {(Bar & {members: number} | undefined)[]} the last of each level, if narrow */
      const crowds = [];
      let isCut = false;
      for (let at = 0; at < track.start.length && track.start[at] <= end; ++at) {
        const depth = track.depth[at];
        const from = track.start[at];
        const to = isCounter ? (track.start[at + 1] ?? this.length) : from + track.length[at];
        isCut ||= depth >= levels;
        if (to < start || depth >= levels) continue;
        const crowd = to - from < narrowest ? crowds[depth] : undefined;
        if (crowd && from - crowd.end < narrowest && (!isCounter || to - crowd.start < narrowest)) {
          Object.assign(crowd, { end: to, members: crowd.members + 1, label: "" });
          if (isCounter) crowd.height = Math.max(crowd.height ?? 0, track.subject[at] / highest);
          continue;
        }
        const bar = this.bar(track, at, level + depth, highest);
        crowds[depth] = to - from < narrowest ? bar : undefined;
        bars.push(bar);
      }
      const label = isCut ? `${track.title} (the outer ${levels} levels)` : track.title;
      bars.push({ start, end, level: level - 1, label, colour: "" });
    }
    this.chart.show(bars);
    const { unit } = this.timeline;
    const whole = quantity(this.timeline.length, unit);
    const zoomed = end - start < this.length * (1 - 1e-9);
    byId("timeline-span").textContent = zoomed ? `${figure(end - start, unit)} of ${whole}` : whole;
    byId("timeline-reset").toggleAttribute("disabled", !zoomed);
  }
}
