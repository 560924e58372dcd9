// Light or dark: as the system is, until the reader chooses.
class Theme extends EventTarget {
  /** The hottest image is warm, as flame graphs are. */
  static HUES = [28, 205, 150, 275, 345, 180, 75];
  static BLUE = 1;
  static GREEN = 2;
  static RED = 4;

  constructor() {
    super();
    const system = matchMedia("(prefers-color-scheme: dark)");
    this.dark = false;
    this.set(system.matches);
    system.addEventListener("change", () => this.set(system.matches));
    byId("theme").addEventListener("click", () => this.set(!this.dark));
  }

  /** @param {boolean} dark */
  set(dark) {
    this.dark = dark;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light" : "Dark";
    this.dispatchEvent(new Event("change"));
  }

  /**
   * One of the style sheet's variables, for a canvas.
   * @param {string} name
   */
  value(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  }

  /**
   * The hue tells the family. Members that are numbered alike differ the most within it.
   * @param {number} member
   * @param {number} family
   */
  colour(member, family) {
    const hue = Theme.HUES[family % Theme.HUES.length] + ((member * 25) % 41) - 20;
    const shade = (member * 3) % 8;
    // Greens and violets glare at the saturation that suits oranges.
    const saturation = (this.dark ? 66 : 90) * (family === 0 ? 1 : 0.62);
    return `hsl(${hue}, ${Math.round(saturation)}%, ${(this.dark ? 58 : 70) + shade}%)`;
  }
}
