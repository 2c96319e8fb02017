import { kept } from "./config.js";
import { byId } from "./dom.js";

/** Which view of the working copy is open. Fires "show". */
export class Tabs extends EventTarget {
  #buttons = [...byId("tabs").children];
  #last = kept("tab", "sessionStorage");
  current = null;

  constructor() {
    super();
    const nameOf = (tab) => tab.getAttribute("aria-controls");
    for (const [index, tab] of this.#buttons.entries()) {
      tab.onclick = () => this.show(nameOf(tab));
      tab.onkeydown = (event) => {
        const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
        if (target === undefined) return;
        event.preventDefault();
        this.show(nameOf(this.#buttons.at(target % this.#buttons.length)), { focus: true });
      };
    }
  }

  start() {
    this.show(this.#last.get() ?? "visual");
  }

  show(name, { focus = false } = {}) {
    this.current = name;
    this.#last.set(name);
    for (const tab of this.#buttons) {
      const isShown = tab.id === `${name}-tab`;
      tab.setAttribute("aria-selected", isShown);
      tab.tabIndex = isShown ? 0 : -1;
      byId(tab.getAttribute("aria-controls")).hidden = !isShown;
    }
    if (focus) byId(`${name}-tab`).focus();
    this.dispatchEvent(new Event("show"));
  }
}
