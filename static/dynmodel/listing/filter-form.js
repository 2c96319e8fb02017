import { element } from "../builder/dom.js";
import { ask, messageOf } from "./ask.js";
import { conditionControls, select } from "./condition.js";

/** @typedef {import("./condition.js").Condition} Condition */
/** @typedef {{joiner: string, items: Item[]}} Group */
/** @typedef {Condition | Group | string} Item A text is a formula that the form cannot show. */

/** @returns {Condition} */
const newCondition = (/** @type {string[]} */ ...path) => ({ path, operator: "", values: [], labels: {} });

/**
 * @param {string} label
 * @param {() => void} onclick
 */
const button = (label, onclick, more = {}) => element("button", { type: "button", onclick, ...more }, label);

/**
 * As the server takes it, without the conditions for which no attribute has been chosen.
 * @param {Item} item
 * @returns {unknown[]}
 */
function toSend(item) {
  if (typeof item === "string") return [item];
  if ("items" in item) return [{ joiner: item.joiner, items: item.items.flatMap(toSend) }];
  return item.path.length ? [{ path: item.path, operator: item.operator, values: item.values }] : [];
}

/** Edits the list's filter. The server turns it into a formula, and a formula back into it. */
export class FilterForm {
  #form;
  #url;
  #query;
  /** @type {Promise<import("./condition.js").Vocabulary & {filter: Group}> | null} */
  #described = null;
  /** @type {import("./condition.js").Vocabulary & {filter: Group} | null} */
  #state = null;

  /** @param {HTMLElement | null} form */
  constructor(form) {
    if (!form) throw new Error("The page has no filter form.");
    this.#form = form;
    this.#url = form.dataset.url ?? "";
    this.#query = form.dataset.query ?? "?";
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#apply();
    });
  }

  /** @param {string | null} attribute One to start a new condition with. */
  async open(attribute = null) {
    try {
      this.#described ??= ask(this.#url + this.#query);
      this.#state = await this.#described;
    } catch (error) {
      this.#described = null;
      return this.#report(messageOf(error));
    }
    const { items } = this.#state.filter;
    if (attribute) items.push(newCondition(attribute));
    else if (!items.length) items.push(newCondition());
    this.#report("");
    this.#draw(attribute || items.length === 1 ? items.at(-1) : undefined);
  }

  async #apply() {
    if (!this.#state) return this.open();
    const query = new URLSearchParams(this.#query);
    query.set("filter", JSON.stringify(toSend(this.#state.filter)[0]));
    try {
      location.assign((await ask(`${this.#url}address/?${query}`)).query);
    } catch (error) {
      this.#report(messageOf(error));
    }
  }

  /** @param {string} problem */
  #report(problem) {
    const note = this.#form.querySelector(".errornote");
    if (note instanceof HTMLElement) Object.assign(note, { textContent: problem, hidden: !problem });
  }

  /** @param {Item} [focused] */
  #draw(focused) {
    if (!this.#state) return;
    this.#form.querySelector(".conditions")?.replaceChildren(this.#group(this.#state.filter, focused));
    const control = this.#form.querySelector("[data-focused] select") ?? this.#form.querySelector("select");
    if (control instanceof HTMLElement) control.focus();
  }

  /**
   * @param {Group} group
   * @param {Item} [focused]
   * @returns {HTMLElement}
   */
  #group(group, focused) {
    const add = (/** @type {Item} */ item) => {
      group.items.push(item);
      this.#draw(item);
    };
    const addGroup = () => add({ joiner: group.joiner === "and" ? "or" : "and", items: [newCondition()] });
    const joiners = [
      { name: "and", label: gettext("All of these must hold") },
      { name: "or", label: gettext("Any of these must hold") },
    ];
    const rows = group.items.map((item, at) => {
      const remove = () => {
        group.items.splice(at, 1);
        this.#draw(group.items[at] ?? group.items.at(-1));
      };
      const isGroup = typeof item !== "string" && "items" in item;
      const label = isGroup ? gettext("Remove this group") : gettext("Remove this condition");
      const mark = { "data-focused": item === focused ? "" : undefined };
      return element("li", mark, this.#item(item, focused), button("×", remove, { "aria-label": label, title: label }));
    });
    return element(
      "div",
      { className: "condition-group" },
      select(gettext("All or any"), joiners, group.joiner, (joiner) => Object.assign(group, { joiner })),
      element("ul", {}, rows),
      element(
        "div",
        { className: "list-row" },
        button(gettext("Add a condition"), () => add(newCondition())),
        group === this.#state?.filter && button(gettext("Add a group"), addGroup),
      ),
    );
  }

  /**
   * @param {Item} item
   * @param {Item} [focused]
   */
  #item(item, focused) {
    if (typeof item === "string")
      return element("div", { className: "condition" }, gettext("Formula:"), element("code", {}, item));
    if ("items" in item) return this.#group(item, focused);
    return this.#state && conditionControls(item, this.#state, this.#url);
  }
}
