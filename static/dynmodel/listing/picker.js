import { element } from "../builder/dom.js";
import { messageOf } from "./ask.js";

/** @typedef {{value: string, label: string}} Choice */
/** @typedef {(term: string) => Promise<{choices: Choice[], more: boolean}>} Search */

const PAUSE_MILLISECONDS = 200;

/**
 * Boxes to tick. What is ticked stays in view whatever is searched for.
 * @param {import("./condition.js").Condition} condition Its `values` and `labels` follow the boxes.
 * @param {Choice[] | Search} source
 */
export function picker(condition, source) {
  const boxes = element("div", { className: "choices" });
  const note = element("p", { className: "quiet", role: "status" });
  const whole = element("div", { className: "picker", role: "group", "aria-label": gettext("Any of") }, boxes);

  /** @param {Choice} choice */
  function box({ value, label }) {
    const input = element("input", { type: "checkbox", checked: condition.values.includes(value) });
    input.addEventListener("change", () => {
      condition.values = [...condition.values.filter((each) => each !== value), ...(input.checked ? [value] : [])];
      condition.labels = { ...condition.labels, [value]: label };
    });
    return element("label", {}, input, " ", label);
  }

  if (Array.isArray(source)) {
    boxes.append(...source.map(box));
    return whole;
  }

  /** @param {Choice[]} found */
  function show(found) {
    const ticked = condition.values.map((value) => ({ value, label: condition.labels[value] }));
    boxes.replaceChildren(...[...ticked, ...found.filter(({ value }) => !condition.values.includes(value))].map(box));
  }

  const input = element("input", { type: "search", "aria-label": gettext("Find"), placeholder: gettext("Find…") });
  const search = async () => {
    const term = input.value;
    try {
      const { choices, more } = await source(term);
      if (term !== input.value) return;
      show(choices);
      if (more) note.textContent = gettext("There are more. Type to find them.");
      else note.textContent = choices.length ? "" : gettext("Nothing was found.");
    } catch (error) {
      note.textContent = messageOf(error);
    }
  };
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, PAUSE_MILLISECONDS);
  });
  input.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter") event.preventDefault();
  });
  whole.prepend(input);
  whole.append(note);
  show([]);
  search();
  return whole;
}
