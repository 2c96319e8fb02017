// The list under an editor: an enum's values, yes and no, or the records that a search finds.

import { element } from "../builder/dom.js";

/** @import {Choice, Column} from "./sheet.js" */

const SEARCH_DELAY_MS = 150;

export class Suggestions {
  /** @type {HTMLElement} */
  list = element("ul", { id: "cell-choices", role: "listbox", hidden: true });
  note = element("div", { className: "cell-note", role: "status" });
  /** @type {Choice[]} */
  #choices = [];
  #active = -1;
  #turn = 0;

  /**
   * @param {Column} column
   * @param {HTMLElement} input
   * @param {(choice: Choice) => void} onPick
   */
  constructor(column, input, onPick) {
    this.column = column;
    this.input = input;
    this.list.ariaLabel = column.label;
    Object.assign(input, { role: "combobox", ariaExpanded: "false", ariaAutoComplete: "list" });
    input.setAttribute("aria-controls", this.list.id);
    this.list.addEventListener("click", ({ target }) => {
      const choice = target instanceof Element && this.#choices[[...this.list.children].indexOf(target)];
      if (choice) onPick(choice);
    });
  }

  /** @returns {Choice | undefined} */
  get active() {
    return this.#choices[this.#active];
  }

  /**
   * Offers what fits the text. One is marked only if no other fits as well, so that Enter never guesses.
   * @param {string} text
   */
  async offer(text) {
    const [turn, term] = [++this.#turn, folded(text)];
    this.#activate(-1);
    let found = { choices: this.column.choices?.filter(({ name }) => folded(name).includes(term)) ?? [], note: "" };
    if (this.column.search) {
      await new Promise((resolve) => setTimeout(resolve, text ? SEARCH_DELAY_MS : 0));
      if (turn === this.#turn && this.input.isConnected) found = await search(this.column.search, text);
      if (turn !== this.#turn) return;
    }
    const { choices, note } = found;
    this.#choices = choices;
    this.list.replaceChildren(
      ...choices.map(({ name }, at) => element("li", { id: `cell-choice-${at}`, role: "option" }, name)),
    );
    this.list.hidden = !choices.length;
    this.input.ariaExpanded = String(choices.length > 0);
    this.note.textContent = note || (choices.length ? "" : gettext("Nothing matches."));
    const best = [
      choices.filter(({ name }) => folded(name) === term),
      choices.filter(({ name }) => folded(name).startsWith(term)),
      choices,
    ].find((each) => each.length);
    if (term && !note && best?.length === 1) this.#activate(choices.indexOf(best[0]));
  }

  /** @param {number} by */
  move(by) {
    this.#activate(Math.max(0, Math.min(this.#choices.length - 1, this.#active + by)));
  }

  /** @param {number} index */
  #activate(index) {
    this.#active = index;
    for (const [at, option] of [...this.list.children].entries()) option.ariaSelected = String(at === index);
    const option = this.list.children[index];
    option?.scrollIntoView({ block: "nearest" });
    if (option) this.input.setAttribute("aria-activedescendant", option.id);
    else this.input.removeAttribute("aria-activedescendant");
  }
}

/** @param {string} text */
function folded(text) {
  return text.trim().normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

/**
 * @param {string} address
 * @param {string} term
 * @returns {Promise<{choices: Choice[], note: string}>}
 */
async function search(address, term) {
  try {
    const response = await fetch(`${address}&${new URLSearchParams({ term })}`, { redirect: "manual" });
    /** @type {{results: {id: string, text: string}[], pagination: {more: boolean}}} */
    const { results, pagination } = await response.json();
    const note = pagination.more ? gettext("Type to find others.") : "";
    return { choices: results.map(({ id, text }) => ({ key: id, name: text })), note };
  } catch {
    return { choices: [], note: gettext("The search does not answer. Type the whole name.") };
  }
}
