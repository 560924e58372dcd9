/**
 * The timeline's messages and events as a list, to be read and searched.
 * @param {Timeline} timeline
 * @param {TimelineView} view
 */
function showEvents({ tracks, names, unit }, view) {
  const events = tracks
    .filter(({ kind }) => kind === "marks")
    .flatMap(({ title, start, length, subject }) =>
      start.map((time, at) => ({ time, length: length[at], title, text: names[subject[at]] })),
    )
    .sort((a, b) => a.time - b.time);
  if (events.length === 0) return;
  reveal("events");

  let rows = events;
  const grid = new Grid("event-table", {
    columns: [
      { title: unit && unit !== "nanoseconds" ? capitalised(unit) : "Time", className: "number" },
      { title: "Track", className: "track minor" },
      { title: "Message or event", className: "name" },
    ],
    rowHeight: 28,
    row: (row) => {
      const { time, title, text } = rows[row];
      return { cells: [[figure(time, unit, 9)], [title], [text]] };
    },
    select: (row) => {
      const { length, title, text } = rows[row];
      const facts = length ? `${title}; for ${quantity(length, unit)}` : title;
      byId("event-detail").replaceChildren(make("strong", "", text), make("span", "", facts));
    },
    open: (row) => {
      view.zoomAround(rows[row].time, rows[row].time + rows[row].length);
      Catalogue.goTo("timeline", "timeline-chart");
    },
  });
  const filter = (/** @type {string} */ search) => {
    rows = events.filter(({ title, text }) => `${title} ${text}`.toLowerCase().includes(search));
    const all = counted(events.length, "events");
    byId("event-count").textContent = search ? `${grouped(rows.length)} of ${all}` : all;
    byId("event-detail").replaceChildren();
    grid.reset(rows.length);
    grid.moveTo(0);
  };
  onSearch("event-search", filter);
  filter("");
}
