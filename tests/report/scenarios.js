// node scenarios.js NAME.html...: runs the scenario of each NAME on that report.
const assert = require("node:assert/strict");
const path = require("node:path");
const { launch, Visit } = require("./visit.js");

const NAMES = "#function-table .rows .name";
const HALT = "[Debug halt]"; // the exception that ends the sample
const SELECTED_LINE = '#source-lines [aria-selected="true"]';

/** @type {Record<string, (visit: Visit) => Promise<void>>} */
const scenarios = {
  async mouse(visit) {
    const { page } = visit;
    assert.equal(await visit.sections(), "health flame functions source timeline events inputs");
    assert.match(await visit.text("#verdict"), /no gaps/);
    assert.match(await visit.text("#cards"), /38,330.*68\.8% in is_safe.*30 of 31/);
    assert.match(await visit.text("#licences"), /Apache Software Foundation.*Bostock.*Baidu/s);

    const before = await visit.drawn("#flame-chart");
    await visit.clickBar("#flame-chart", "is_safe");
    assert.equal(await visit.text("#flame-detail strong"), "is_safe");
    assert.equal((await visit.drawn("#flame-chart")).filter((n) => n === "is_safe").length, 1);
    await page.click("#flame-reset");
    assert.deepEqual(await visit.drawn("#flame-chart"), before);
    await page.fill("#flame-search", "IS_SA");
    assert.equal(await visit.text("#flame-found"), "68.8% matches");
    await page.fill("#flame-search", "solve");
    assert.equal(await visit.text("#flame-found"), ">99.9% matches");
    await page.selectOption("#flame-measure", "Ticks");
    assert.match(await visit.text("#flame-detail"), /ticks, 100% of all/);

    assert.deepEqual(await visit.texts(NAMES), ["is_safe", "solve", "print_board", "_start", HALT]);
    await page.click("#function-table .head >> text=Function");
    assert.deepEqual(await visit.texts(NAMES), [HALT, "_start", "is_safe", "print_board", "solve"]);
    await page.click("#function-table .head >> text=Function");
    assert.deepEqual(await visit.texts(NAMES), ["solve", "print_board", "is_safe", "_start", HALT]);
    await page.click('#function-table .head >> text="Total"');
    assert.deepEqual(await visit.texts(NAMES), ["_start", "solve", "is_safe", "print_board", HALT]);
    await page.fill("#function-search", "Board");
    assert.deepEqual(await visit.texts(NAMES), ["print_board"]);
    assert.equal(await visit.text("#function-count"), "1 of 5 rows");
    await page.click("#function-detail >> text=queens.c");
    assert.match(await visit.text(SELECTED_LINE), /print_board|line\[row\]/);
    await page.click("#source-unrun");
    assert.equal(await visit.text("#source-detail"), "Line 50not run");

    const whole = await visit.text("#timeline-span");
    await visit.clickBar("#timeline-chart", "solve");
    await page.click("#timeline-in");
    assert((await visit.text("#timeline-span")).endsWith(` of ${whole}`));
    await page.click("#timeline-reset");
    assert.equal(await visit.text("#timeline-span"), whole);

    const background = () => page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    await visit.settle();
    assert.notEqual(await background(), light);
    await page.click("#theme");
    assert.equal(await background(), light);
  },

  async keyboard(visit) {
    const tabTo = async (/** @type {string} */ id) => {
      for (let i = 0; i < 30; ++i) {
        await visit.press("Tab");
        if ((await visit.page.evaluate(() => document.activeElement?.id)) === id) return;
      }
      assert.fail(`Tab does not reach ${id}`);
    };
    await tabTo("flame-chart");
    await visit.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
    assert.deepEqual(await visit.drawn("#flame-chart"), ["all", "_start", "solve", "is_safe"]);
    await visit.press("Escape");
    assert.equal(await visit.text("#flame-detail strong"), "all");

    await tabTo("function-table");
    await visit.press("Tab", "Enter", "Shift+Tab", "End");
    assert.equal(await visit.text("#function-detail strong"), "solve");
    await visit.press("Enter");
    assert.match(await visit.text(SELECTED_LINE), /int solve\(/);
    await visit.press("ArrowDown");
    assert.match(await visit.text("#source-detail"), /Line 33ran 153 times; a branch taken/);

    await tabTo("timeline-chart");
    await visit.press("+", "+");
    const before = await visit.labels("#timeline-chart");
    await visit.press("ArrowRight");
    assert.notDeepEqual(await visit.labels("#timeline-chart"), before);
  },

  async narrow(visit) {
    await visit.page.setViewportSize({ width: 360, height: 740 });
    await visit.settle();
    await visit.settle();
    assert.equal(await visit.page.evaluate(() => document.documentElement.scrollWidth), 360);
    assert((await visit.labels("#flame-chart")).every(({ x }) => x < 360));
    assert(await visit.page.isVisible(`${NAMES} >> text=is_safe`));
  },

  async markup(visit) {
    const { page } = visit;
    const symbol = "</script><!--<b>{a|b}&amp;";
    assert.equal(await page.title(), "</title><i> – unspool report");
    assert((await visit.texts(NAMES)).includes(symbol));
    assert((await visit.drawn("#timeline-chart")).includes(symbol));
    await visit.clickBar("#flame-chart", symbol);
    assert.equal(await visit.text("#flame-detail strong"), symbol);
    await page.hover("#flame-chart", { position: { x: 300, y: 52 } });
    assert.equal(await visit.text("#tip strong"), symbol);
    const line = 'const char* work(void) { return "</script><!--<script>alert(1)</script>"; }';
    assert((await visit.texts("#source-lines .code")).includes(line));
    assert.equal(await page.locator("script, b, i").count(), 3);
    assert.match(await visit.text("#timeline-note"), /no time, so it counts instructions/);

    // The policy would stop a mistake of ours, and the watch would see it.
    assert.deepEqual(visit.offences, []);
    await assert.rejects(
      page.evaluate(() => (document.body.innerHTML = "<i>")),
      /TrustedHTML/,
    );
    await assert.rejects(page.evaluate(() => fetch("data:,")));
    await visit.settle();
    assert.match(visit.offences.splice(0).join(), /Content Security Policy/);
  },

  async samples(visit) {
    assert.equal(await visit.sections(), "health flame functions source inputs");
    assert.match(await visit.text("#health"), /only samples/);
    assert.deepEqual(await visit.texts("#function-table .rows .row"), [
      "is_safe375.0%",
      "solve125.0%",
    ]);
    assert.deepEqual(await visit.drawn("#flame-chart"), ["all", "queens", "is_safe", "solve"]);
    assert.match(await visit.text("#source-note"), /not seen/);
  },

  async messages(visit) {
    const texts = "#event-table .rows .name";
    assert.equal(await visit.sections(), "health timeline events inputs");
    assert.deepEqual(await visit.texts(texts), ["booted", "</script><!-- battery low", "asleep"]);
    await visit.page.fill("#event-search", "channel 0");
    assert.deepEqual(await visit.texts(texts), ["booted", "asleep"]);
  },

  async no_lines(visit) {
    assert.equal(await visit.sections(), "health flame functions timeline events inputs");
    assert.match(await visit.text("#health"), /no debug information/);
    assert.match(await visit.text("#cards"), /Code run.*99 of 101/);
  },

  async damaged_and_stripped(visit) {
    assert.match(await visit.text("#health"), /has gaps.*Remedy: .*no symbols/s);
    assert((await visit.texts(NAMES)).some((name) => name.startsWith("[queens+0x")));
  },

  async many(visit) {
    const { page } = visit;
    assert.match(await visit.text("#cards"), /Functions70,101/);
    assert.match(await visit.text("#flame-note"), /lightest 4,566 paths/);
    await page.focus("#function-table");
    await visit.press("End", "ArrowUp", "ArrowUp");
    assert.match(await visit.text("#function-detail strong"), /^leaf_/);
    await page.click("#function-table .head >> text=Function");
    await page.click("#function-table .head >> text=Function");
    assert.equal((await visit.texts(NAMES))[0], "leaf_9999");
    await page.fill("#function-search", "leaf_12345");
    assert.deepEqual(await visit.texts(NAMES), ["leaf_12345"]);
    await page.click("#function-detail >> text=Flame graph");
    assert.deepEqual(await visit.drawn("#flame-chart"), [
      "all",
      "_start",
      "group_17",
      "leaf_12345",
    ]);

    await page.fill("#function-search", "");
    await page.click("#flame-reset");
    assert((await page.locator("*").count()) < 2000);
    const bars = "echarts.getInstanceByDom(chart).getOption().series[0].data.length";
    const counts = await page.evaluate(
      `[...document.querySelectorAll(".chart")].map((chart) => ${bars})`,
    );
    assert(Math.max(...counts) < 2000, `${counts} bars`);
  },
};

async function main() {
  const browser = await launch();
  try {
    for (const file of process.argv.slice(2)) {
      const name = path.basename(file, ".html");
      console.log(name);
      const visit = new Visit(await browser.newPage({ offline: true, colorScheme: "light" }));
      await visit.open(file);
      assert.deepEqual(visit.offences, []);
      await scenarios[name](visit);
      assert.deepEqual(visit.offences, []);
      await visit.page.close();
    }
  } finally {
    await browser.close();
  }
}

main();
