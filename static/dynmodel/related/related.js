// Pages the lists under a record's form in place, so that what is typed in the form stays.
import { element } from "../builder/dom.js";
import { ask, messageOf } from "../listing/ask.js";
import { confirmLeaving } from "./leaving.js";

/** @typedef {{count: string, sums: {attribute: string, label: string, text: string}[]}} Totals */

class RelatedList {
  /** Only the answer to the latest request is shown. */
  #turn = 0;
  /** @type {Totals | undefined} */
  #totals;

  /** @param {HTMLElement} section */
  constructor(section) {
    this.section = section;
    section.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLButtonElement && target.dataset.turn) this.show(target.value, target.dataset.turn);
    });
  }

  start() {
    return "waiting" in this.section.dataset ? this.show("1") : this.#loadTotals();
  }

  /**
   * @param {string} page
   * @param {string} [pressed] The button that is to keep the focus.
   */
  async show(page, pressed) {
    const turn = ++this.#turn;
    this.section.ariaBusy = "true";
    try {
      const { html } = await ask(`${this.section.dataset.url}?page=${page}`);
      if (turn !== this.#turn) return;
      const hadFocus = this.section.contains(document.activeElement);
      // The server's template has escaped every value.
      for (const content of this.#all(".related-content")) content.innerHTML = html;
      const [next] = [`[data-turn="${pressed}"]:enabled`, "[data-turn]:enabled", "h2"].flatMap((each) =>
        this.#all(each),
      );
      if (hadFocus) next.focus();
      this.#report("");
      this.#showTotals();
    } catch (error) {
      if (turn === this.#turn) this.#report(messageOf(error));
      return;
    } finally {
      if (turn === this.#turn) this.section.ariaBusy = "false";
    }
    await this.#loadTotals();
  }

  async #loadTotals() {
    const turn = this.#turn;
    const url = this.#all("[data-totals-url]")[0]?.dataset.totalsUrl;
    if (!url) return;
    try {
      const totals = await ask(url);
      if (turn !== this.#turn) return;
      this.#totals = totals;
      this.#showTotals();
    } catch (error) {
      if (turn === this.#turn) this.#report(`${gettext("The totals could not be loaded.")} ${messageOf(error)}`);
    }
  }

  /** Puts each sum under its column. One that has no column, or is in the first, stands in the heading. */
  #showTotals() {
    const table = this.section.querySelector("[data-totals-url] table");
    if (!this.#totals || !(table instanceof HTMLTableElement)) return;
    const { count, sums } = this.#totals;
    for (const each of this.#all("[data-count]")) each.textContent = count;
    if (!sums.length) return;
    const columns = [...table.rows[0].cells].slice(1).map((cell) => cell.dataset.column);
    const others = sums.filter((sum) => !columns.includes(sum.attribute)).map((sum) => `${sum.label}: ${sum.text}`);
    const heading = element("th", { scope: "row" }, [gettext("Total"), ...others].join(" · "));
    const cells = columns.map((name) =>
      element("td", { className: "number" }, sums.find((sum) => sum.attribute === name)?.text),
    );
    table.createTFoot().replaceChildren(element("tr", {}, heading, cells));
  }

  /** @param {string} text */
  #report(text) {
    for (const each of this.#all(".related-problem")) each.textContent = text;
  }

  /** @param {string} selector */
  #all(selector) {
    return [...this.section.querySelectorAll(selector)].filter((each) => each instanceof HTMLElement);
  }
}

const sections = [...document.querySelectorAll(".related-list")].filter((each) => each instanceof HTMLElement);
const waiting = sections.map((section) => new RelatedList(section));
sections.forEach(confirmLeaving);

// Two at a time, so that a record with many lists takes few of the server's connections.
async function startWaiting() {
  while (waiting.length) await waiting.shift()?.start();
}
startWaiting();
startWaiting();
