import { element } from "../builder/dom.js";
import { ask } from "./ask.js";
import { picker } from "./picker.js";

/** @typedef {{path: string[], operator: string, values: string[], labels: Record<string, string>}} Condition */
/**
 * @typedef {object} Step
 * @property {string} name
 * @property {string} label
 * @property {string} kind
 * @property {string | null} leadsTo
 * @property {import("./picker.js").Choice[]} choices
 */
/** @typedef {{name: string, label: string, takes: "nothing" | "one" | "several" | "days"}} Operator */
/**
 * What the server says that a filter may hold.
 * @typedef {object} Vocabulary
 * @property {string} entity
 * @property {Record<string, Step[]>} steps
 * @property {Record<string, Operator[]>} operators
 * @property {number} maxLinks
 * @property {string} dayNote
 */

/** @type {Record<string, object>} */
const INPUTS = {
  number: { type: "number", step: "any" },
  date: { type: "date", max: "9999-12-31" },
  datetime: { type: "date", max: "9999-12-31" },
  time: { type: "time", step: "any" },
};

/**
 * @param {string} label
 * @param {{name: string, label: string}[]} options
 * @param {string} chosen
 * @param {(name: string) => void} onChoose
 */
export function select(label, options, chosen, onChoose) {
  const items = options.map(({ name, label }) => element("option", { value: name, selected: name === chosen }, label));
  const control = element("select", { "aria-label": label }, items);
  control.addEventListener("change", () => onChoose(control.value));
  return control;
}

/**
 * The controls of one condition, which they change in place.
 * @param {Condition} condition
 * @param {Vocabulary} vocabulary
 * @param {string} url That of the filter form's routes.
 */
export function conditionControls(condition, vocabulary, url) {
  const whole = element("div", { className: "condition" });

  /** @param {Partial<Condition>} changes */
  function change(changes) {
    const focused = [...whole.children].indexOf(document.activeElement);
    Object.assign(condition, changes);
    draw();
    whole.children[focused]?.focus();
  }

  /**
   * Chooses the attribute at one place of the path.
   * @param {Step[]} steps
   * @param {number} at
   * @param {Step | undefined} before
   */
  function stepSelect(steps, at, before) {
    const isList = before?.kind === "many" || before?.kind === "reverse";
    const stop = { name: "", label: before ? gettext("(itself)") : gettext("Choose…") };
    const options = steps.map(({ name, label }) => ({
      name,
      label: isList ? `${label} ${gettext("(of any)")}` : label,
    }));
    const label = before ? `${gettext("Attribute of")} ${before.label}` : gettext("Attribute");
    return select(label, [stop, ...options], condition.path[at] ?? "", (name) =>
      change({ path: [...condition.path.slice(0, at), ...(name ? [name] : [])], operator: "", values: [] }),
    );
  }

  /**
   * @param {Step} step
   * @param {Operator} operator
   */
  function valueControls(step, { takes }) {
    if (takes === "nothing") return [];
    if (takes === "several") {
      const path = condition.path.join(".");
      const search = (/** @type {string} */ term) => ask(`${url}choices/?${new URLSearchParams({ path, term })}`);
      return [picker(condition, step.kind === "enum" ? step.choices : search)];
    }
    const kind = takes === "days" ? { type: "number", min: 0 } : (INPUTS[step.kind] ?? { type: "text" });
    const value = condition.values[0] ?? "";
    const input = element("input", { ...kind, value, required: true, "aria-label": gettext("Value") });
    input.addEventListener("input", () => {
      condition.values = [input.value];
    });
    return takes === "days" ? [input, element("span", {}, gettext("days"))] : [input];
  }

  function draw() {
    const controls = [];
    /** @type {Step | undefined} */
    let last;
    for (let at = 0; at <= Math.min(condition.path.length, vocabulary.maxLinks); at++) {
      const owner = last ? last.leadsTo : vocabulary.entity;
      if (!owner) break;
      controls.push(stepSelect(vocabulary.steps[owner], at, last));
      last = vocabulary.steps[owner].find(({ name }) => name === condition.path[at]) ?? last;
    }
    if (last) {
      const operators = vocabulary.operators[last.kind];
      const operator = operators.find(({ name }) => name === condition.operator) ?? operators[0];
      condition.operator = operator.name;
      const choose = (/** @type {string} */ name) => {
        const isAlike = operators.find((each) => each.name === name)?.takes === operator.takes;
        change({ operator: name, values: isAlike ? condition.values : [] });
      };
      controls.push(select(gettext("Comparison"), operators, operator.name, choose), ...valueControls(last, operator));
      if (last.kind === "datetime" && vocabulary.dayNote)
        controls.push(element("span", { className: "quiet" }, vocabulary.dayNote));
    }
    whole.replaceChildren(...controls);
  }

  draw();
  return whole;
}
