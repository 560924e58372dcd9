// What page_data.cc writes. Long lists are kept as columns, which are smaller and quicker to parse.

type Unit = "instructions" | "samples" | "calls" | "nanoseconds" | "ticks" | "cycles" | "events";

/** So many ran, of so many. */
type Ratio = [run: number, total: number];

interface Finding {
  cause: string;
  detail: string;
  remedy: string;
}

interface Health {
  faults: number;
  /** A sentence on the faults; empty if there are none. */
  headline: string;
  losses: Finding[];
  warnings: Finding[];
  /** Those past the limits of the two lists. */
  unlisted: number;
}

interface ImageRow {
  name: string;
  path: string;
  status: "found" | "missing" | "mismatched";
  buildId: string;
}

interface SourceRow {
  name: string;
  protocol: string;
  details: string;
}

/** A figure that every function has. */
interface Measure {
  title: string;
  help: string;
  unit: Unit;
  /** What the values are shares of; 0 if they are not. */
  whole: number;
  values: number[];
}

interface FunctionColumns {
  name: string[];
  /** Empty for what is not code, such as an exception. */
  address: string[];
  /** Indices into `images` and `files`, or -1. */
  image: number[];
  file: number[];
  line: number[];
  measures: Measure[];
}

/** A tree in preorder, the heaviest child first. */
interface Flame {
  unit: Unit;
  /** False if the nodes are images and their functions, and not calls. */
  stacks: boolean;
  depth: number[];
  /** An index into `functions`, or a label for what is no function. */
  subject: (number | string)[];
  total: number[];
  self: number[];
  /** Nodes too light to be kept. Their weight stays in their parents' totals. */
  folded: number;
}

interface SourceFile {
  path: string;
  lines: Ratio;
  branches: Ratio;
  /** Why there is no text; empty if there is. */
  withheld: string;
  /** The lines that have code. */
  number: number[];
  count: number[];
  /** By line number: how often each of its branches was taken, and was not. */
  outcomes: Record<number, [number, number][]>;
  excerpts: [first: number, text: string[]][];
}

interface CoverageTotals {
  lines: Ratio;
  branches: Ratio;
  instructions: Ratio;
  /** Why "not run" is only "not seen"; empty if it is not. */
  caveat: string;
  /** How many ran, and were left out. */
  systemLibraries: number;
}

interface Track {
  kind: "calls" | "marks" | "counter";
  title: string;
  start: number[];
  length: number[];
  depth: number[];
  /** Indices into `names`; for a counter, its levels. */
  subject: number[];
}

interface Timeline {
  /** Null if the sources count in different units. */
  unit: Unit | null;
  length: number;
  names: string[];
  tracks: Track[];
  events: number;
  notes: string[];
}

interface ReportData {
  title: string;
  kind: string;
  traceSize: string;
  instructions: number;
  samples: number;
  health: Health;
  sources: SourceRow[];
  images: ImageRow[];
  functions: FunctionColumns;
  flames: Flame[];
  /** Null if the trace cannot give it. */
  coverage: CoverageTotals | null;
  /** The hottest first. */
  files: SourceFile[];
  timeline: Timeline;
}

declare const trustedTypes:
  | { createPolicy(name: string, rules: { createHTML(text: string): string | null }): unknown }
  | undefined;
