// Opens reports in headless Chromium, and watches for what no report may do.
const assert = require("node:assert/strict");
const { existsSync } = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {{text: string, x: number, y: number}} Label */

function launch() {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const executablePath = folders.map((folder) => path.join(folder, "chromium")).find(existsSync);
  assert(executablePath, "chromium is not on PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

// Runs in the page: keeps on each canvas the text that was drawn since it was last cleared.
function watchCanvases() {
  const { prototype } = CanvasRenderingContext2D;
  const { fillText, clearRect } = prototype;
  prototype.clearRect = function (...area) {
    Object.assign(this.canvas, { labels: [] });
    clearRect.apply(this, area);
  };
  prototype.fillText = function (text, x, y) {
    const at = this.getTransform().transformPoint({ x, y });
    /** @type {HTMLCanvasElement & {labels?: Label[]}} */
    const canvas = this.canvas;
    (canvas.labels ??= []).push({ text, x: at.x, y: at.y });
    fillText.call(this, text, x, y);
  };
}

class Visit {
  /** @param {import("playwright-core").Page} page */
  constructor(page) {
    this.page = page;
    /** @type {string[]} */
    this.offences = [];
  }

  /** @param {string} file */
  async open(file) {
    const { page, offences } = this;
    const url = pathToFileURL(file).href;
    page.on("console", (message) => offences.push(`console: ${message.text()}`));
    page.on("pageerror", (error) => offences.push(`error: ${error.stack}`));
    page.on("request", (sent) => sent.url() === url || offences.push(`request: ${sent.url()}`));
    page.on("dialog", (dialog) => {
      offences.push("a dialog");
      dialog.dismiss();
    });
    page.setDefaultTimeout(120_000); // the machine may be busy
    await page.addInitScript(watchCanvases);
    await page.goto(url);
  }

  settle() {
    return this.page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.page.textContent(selector)) ?? "";
  }

  /**
   * The text of the elements, once the page is at rest.
   * @param {string} selector
   */
  async texts(selector) {
    await this.settle();
    return this.page.locator(selector).allTextContents();
  }

  /**
   * @param {string} chart
   * @returns {Promise<Label[]>}
   */
  async labels(chart) {
    await this.settle();
    return this.page.$eval(`${chart} canvas`, (/** @type {any} */ canvas) => canvas.labels);
  }

  /** @param {string} chart */
  async drawn(chart) {
    return (await this.labels(chart)).map(({ text }) => text);
  }

  /**
   * Clicks the first bar with that label.
   * @param {string} chart
   * @param {string} text
   */
  async clickBar(chart, text) {
    const label = (await this.labels(chart)).find((each) => each.text === text);
    assert(label, `${text} is not drawn in ${chart}`);
    await this.page.click(chart, { position: { x: label.x + 4, y: label.y } });
  }

  /** @param {...string} keys */
  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** The IDs of those that are shown. */
  sections() {
    return this.page.$$eval("section:not([hidden])", (all) => all.map(({ id }) => id).join(" "));
  }
}

module.exports = { launch, Visit };
