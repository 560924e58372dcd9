// Numbers as the command's own text has them.

const GROUPED = new Intl.NumberFormat("en-US");
const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** @param {number} value */
function grouped(value) {
  return GROUPED.format(value);
}

/**
 * @param {number} count
 * @param {string} plural
 */
function counted(count, plural) {
  return `${grouped(count)} ${count === 1 ? plural.slice(0, -1) : plural}`;
}

/**
 * Never 0.0% or 100% by rounding.
 * @param {number} part
 * @param {number} whole
 */
function percentage(part, whole) {
  if (part === 0) return "0%";
  if (part === whole) return "100%";
  const percent = (100 * part) / whole;
  if (percent < 0.05) return "<0.1%";
  return percent >= 99.95 && part < whole ? ">99.9%" : `${percent.toFixed(1)}%`;
}

/**
 * @param {number} nanoseconds
 * @param {number} digits significant ones
 */
function duration(nanoseconds, digits = 3) {
  const power = clamp(Math.floor(Math.log10(nanoseconds) / 3), 0, 3);
  const value = Number((nanoseconds / 1000 ** power).toPrecision(digits));
  return `${value} ${["ns", "µs", "ms", "s"][power]}`;
}

/**
 * For where a heading gives the unit.
 * @param {number} value
 * @param {Unit | null} unit
 */
function figure(value, unit, digits = 3) {
  return unit === "nanoseconds" ? duration(value, digits) : grouped(Math.round(value));
}

/**
 * @param {number} value
 * @param {Unit | null} unit
 */
function quantity(value, unit, digits = 3) {
  return unit && unit !== "nanoseconds" ? counted(value, unit) : figure(value, unit, digits);
}

/** @param {string} text */
function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string} path */
function baseName(path) {
  return path.replace(/[/\\]+$/, "").replace(/.*[/\\]/, "") || path;
}
