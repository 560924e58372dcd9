/**
 * @param {string} label
 * @param {string} value
 * @param {...Child} under
 */
function card(label, value, ...under) {
  return make(
    "div",
    "card",
    make("dt", "", label),
    make("dd", "value", value),
    make("dd", "", ...under),
  );
}

/** @param {ReportData} data */
function showSummary(data) {
  const { instructions, samples, functions, coverage, timeline, sources } = data;
  document.title = `${data.title} – unspool report`;
  byId("title").textContent = data.title;
  const protocols = [...new Set(sources.map(({ protocol }) => protocol))].join(", ");
  byId("subtitle").textContent =
    `${capitalised(data.kind)} · ${data.traceSize} of trace · ` +
    `${counted(sources.length, "sources")} (${protocols})`;

  const cards = [];
  const countCard = (/** @type {string} */ label, /** @type {number} */ count, under = "") => {
    const isLong = count >= 1e7;
    return card(
      label,
      isLong ? COMPACT.format(count) : grouped(count),
      isLong ? grouped(count) : under,
    );
  };
  if (instructions) cards.push(countCard("Instructions", instructions, "counted, not sampled"));
  if (samples) cards.push(countCard("Samples", samples, "of the program counter"));
  const { unit, length } = timeline;
  if (length && unit === "nanoseconds") cards.push(card("Time", duration(length), "first to last"));
  if (length && (unit === "ticks" || unit === "cycles")) {
    cards.push(countCard(capitalised(unit), length, "first to last"));
  }
  if (functions.name.length) {
    const { values, whole } = functions.measures[0];
    const hottest = `${percentage(values[0], whole)} in ${functions.name[0]}`;
    cards.push(countCard("Functions", functions.address.filter(Boolean).length, hottest));
  }
  if (timeline.events && !instructions)
    cards.push(countCard("Events", timeline.events, "messages and gaps too"));
  if (coverage) {
    const verdict = coverage.caveat ? "seen" : "run";
    const code = coverage.lines[1] ? "lines" : "instructions";
    for (const measure of /** @type {const} */ ([code, "branches"])) {
      const [run, total] = coverage[measure];
      if (total === 0) continue;
      const label = `${measure === "instructions" ? "Code" : capitalised(measure)} ${verdict}`;
      const ratio = `${grouped(run)} of ${grouped(total)}`;
      cards.push(card(label, percentage(run, total), meter(run / total, "covered"), ratio));
    }
  }
  byId("cards").append(...cards);
}

/**
 * @param {Finding} finding
 * @param {string} className
 */
function findingItem({ cause, detail, remedy }, className) {
  const cure = remedy ? make("p", "", make("b", "", "Remedy: "), remedy) : "";
  return make("li", className, make("strong", "", cause), make("p", "muted", detail), cure);
}

/**
 * What is absent from the report, or says less than it might, and why.
 * @param {ReportData} data
 */
function absences({ instructions, samples, functions, files, images, coverage }) {
  const notes = [];
  const lacking = images.filter(({ status }) => status !== "found");
  if (lacking.length) {
    const names = lacking.slice(0, 6).map(({ name }) => name);
    const more = lacking.length > names.length ? ", …" : "";
    notes.push(
      `Missing, or not the build that ran: ${counted(lacking.length, "images")} ` +
        `(${names.join(", ")}${more}). Those that ran are needed: give them with --symfs or --elf.`,
    );
  }
  if (!instructions && !samples) {
    return [...notes, "No instructions were decoded, so there are no functions and no source."];
  }
  if (!instructions) notes.push("The trace has only samples, so shares are estimates.");
  if (functions.name.every((name) => name.startsWith("["))) {
    notes.push("There are no symbols, so code is named by address. Give the program with --elf.");
  } else if (!coverage) {
    notes.push("The trace leaves blocks out, so it cannot tell which lines ran.");
  } else if (files.length === 0) {
    notes.push("There is no debug information, and so no source. Build the program with -g.");
  }
  return notes;
}

/** @param {ReportData} data */
function showHealth(data) {
  const { faults, headline, losses, warnings, unlisted } = data.health;
  const state = faults ? "bad" : warnings.length ? "warned" : "good";
  byId("health").classList.add(state);
  byId("verdict").textContent =
    headline ||
    "All of the trace was decoded" +
      (warnings.length ? `, with ${counted(warnings.length, "warnings")}.` : ", with no gaps.");

  const items = [
    ...losses.map((loss) => findingItem(loss, "bad")),
    ...warnings.map((warning) => findingItem(warning, "warned")),
  ];
  if (unlisted) items.push(make("li", "", `And ${grouped(unlisted)} more, which are not listed.`));
  const folded = items.splice(4);
  if (items.length) byId("health").append(make("ul", "findings", ...items));
  if (folded.length) {
    const summary = make("summary", "", `${grouped(folded.length)} more`);
    byId("health").append(make("details", "", summary, make("ul", "findings", ...folded)));
  }
  byId("health").append(...absences(data).map((note) => make("p", "note", note)));
}

/** @param {ReportData} data */
function showInputs({ sources, images }) {
  new Grid("source-table", {
    columns: [
      { title: "Source", className: "track" },
      { title: "Protocol", className: "word" },
      { title: "Details", className: "wide minor" },
    ],
    rowHeight: 28,
    row: (row) => {
      const { name, protocol, details } = sources[row];
      const text = make("span", "", details);
      text.title = details;
      return { cells: [[name], [protocol], [text]] };
    },
  }).reset(sources.length);

  byId("image-table").hidden = images.length === 0;
  const isFound = (/** @type {ImageRow} */ image) => Number(image.status === "found");
  const sorted = [...images].sort((a, b) => isFound(a) - isFound(b));
  new Grid("image-table", {
    columns: [
      { title: "Image", className: "wide" },
      { title: "Status", className: "word" },
      { title: "Build ID", className: "name minor" },
    ],
    rowHeight: 28,
    row: (row) => {
      const { path, status, buildId } = sorted[row];
      const badge = make("span", `badge ${status === "found" ? "good" : "bad"}`, status);
      return { cells: [[path], [badge], [buildId]] };
    },
  }).reset(images.length);
}
