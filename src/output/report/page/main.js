// A section is shown before it is filled, since charts and tables measure themselves.
addEventListener("DOMContentLoaded", () => {
  /** @type {ReportData} */
  const data = JSON.parse(byId("data").textContent ?? "");
  const theme = new Theme();
  const catalogue = new Catalogue(data, theme);
  showSummary(data);
  showHealth(data);
  if (data.flames.length) {
    reveal("flame");
    catalogue.flame = new FlameGraph(catalogue, theme);
  }
  if (data.functions.name.length) {
    reveal("functions");
    new FunctionTable(catalogue);
  }
  if (data.files.length) {
    reveal("source");
    catalogue.source = new SourceView(data);
  }
  if (data.timeline.tracks.length) {
    reveal("timeline");
    showEvents(data.timeline, new TimelineView(catalogue, theme));
  }
  showInputs(data);
});
