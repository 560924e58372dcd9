// Text from a trace only ever becomes text nodes. The page's policy sends all markup that a script
// assigns through this rule, which lets the chart library empty an element and nothing more.
if (typeof trustedTypes !== "undefined") {
  trustedTypes.createPolicy("default", { createHTML: (text) => (text === "" ? text : null) });
}

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Child} children
 */
function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} label
 * @param {() => void} action
 */
function button(label, action) {
  const element = make("button", "", label);
  element.addEventListener("click", action);
  return element;
}

/**
 * A bar that is filled to `fraction`.
 * @param {number} fraction
 */
function meter(fraction, className = "") {
  const fill = make("span");
  fill.style.width = `${100 * Math.min(fraction, 1)}%`;
  return make("span", `meter ${className}`, fill);
}

/**
 * Calls `action` with the text of a search box, in lower case, as it is typed.
 * @param {string} id
 * @param {(text: string) => void} action
 */
function onSearch(id, action) {
  const box = /** @type {HTMLInputElement} */ (byId(id));
  box.addEventListener("input", () => action(box.value.trim().toLowerCase()));
}

/**
 * Fills a menu, and shows it if there is a choice to make.
 * @param {string} id
 * @param {string[]} labels
 * @param {(index: number) => void} action
 */
function offer(id, labels, action) {
  const menu = /** @type {HTMLSelectElement} */ (byId(id));
  menu.replaceChildren(...labels.map((label) => make("option", "", label)));
  menu.hidden = labels.length < 2;
  menu.addEventListener("change", () => action(menu.selectedIndex));
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions by KeyboardEvent.key
 */
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    if (!action || event.target !== element) return;
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  });
}

/**
 * Shows a section, and its link.
 * @param {string} id
 */
function reveal(id) {
  byId(id).hidden = false;
  document.querySelector(`nav a[href="#${id}"]`)?.removeAttribute("hidden");
}

/** @param {number} count */
function indices(count) {
  return Array.from({ length: count }, (_, index) => index);
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
