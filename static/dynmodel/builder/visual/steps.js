// One step of an automation: its fields in a form, and its words on the page.

import { config } from "../config.js";
import { element, format } from "../dom.js";
import { labelOf } from "./naming.js";

/**
 * @typedef {import("./record-views.js").Label} Label
 * @typedef {Record<string, string>} Assignments
 * @typedef {Partial<Record<"create" | "webhook" | "agent" | "email" | "subject" | "body", string>>} Texts
 * @typedef {Texts & {set?: Assignments, with?: Assignments}} Step
 * @typedef {{name: string, label: Label, type: string, formula?: string, on_save?: string}} Attribute
 * @typedef {{name: string, label: Label, attributes?: Attribute[]}} Entity
 * @typedef {Record<string, string>} Values
 */

/** A form has so many empty rows for values, each of which shows once the one before it is used. */
const SPARE_ROWS = 20;

/** @returns {Record<string, string>} */
const kindNames = () => ({
  set: gettext("Change the record"),
  create: gettext("Add a record"),
  webhook: gettext("Call a webhook"),
  email: gettext("Send an email"),
  agent: gettext("Start an agent"),
});

/** @param {Step} step */
const kindOf = (step) => Object.keys(kindNames()).find((kind) => kind in step) ?? "set";

/**
 * @param {Entity[]} entities
 * @param {Entity} entity
 * @param {Step} step
 */
export function describeStep(entities, entity, step) {
  const target = step.create ? entities.find(({ name }) => name === step.create) : entity;
  const assigned = Object.entries(step.set ?? step.with ?? {}).map(([name, formula]) => [
    labelOf(target?.attributes?.find((each) => each.name === name) ?? { name, label: "" }),
    formula,
  ]);
  const texts = [
    [gettext("To"), step.email],
    [gettext("Subject"), step.subject],
    [gettext("Text"), step.body],
  ];
  const object = step.create ? labelOf(target ?? { name: step.create, label: "" }) : (step.webhook ?? step.agent);
  const lines = [...assigned, ...texts]
    .filter(([, formula]) => formula)
    .map(([label, formula]) => element("div", { className: "quiet" }, `${label}: `, element("code", {}, formula)));
  return [kindNames()[kindOf(step)], object && `: ${object}`, lines];
}

/** @param {Attribute} attribute */
const takesValue = ({ type, formula, on_save }) => !(formula || on_save || ["many", "json", "file"].includes(type));

/**
 * @param {Entity[]} entities
 * @param {Entity} entity
 * @param {Assignments} assignments
 */
function assignmentFields(entities, entity, assignments) {
  const given = Object.entries(assignments);
  const suggest = (/** @type {Values} */ { kind, create }) =>
    ((kind === "set" ? entity : entities.find(({ name }) => name === create))?.attributes ?? [])
      .filter(takesValue)
      .map(({ name }) => name);
  return Array.from({ length: given.length + SPARE_ROWS }, (_, row) => {
    const shown = (/** @type {Values} */ values) =>
      ["set", "create"].includes(values.kind) &&
      (row === 0 || [`attribute_${row - 1}`, `attribute_${row}`, `formula_${row}`].some((name) => values[name]));
    const [attribute, formula] = given[row] ?? [];
    const numbered = (/** @type {string} */ text) => format(text, { number: row + 1 });
    const help = row === 0 && gettext("A formula on the record, such as now(), id or 'a fixed text'.");
    const common = { code: true, shown };
    return [
      {
        ...common,
        name: `attribute_${row}`,
        label: numbered(gettext("Attribute %(number)s")),
        value: attribute,
        suggest,
      },
      { ...common, name: `formula_${row}`, label: numbered(gettext("Value %(number)s")), value: formula, help },
    ];
  }).flat();
}

/**
 * @param {Entity[]} entities
 * @param {Entity} entity
 * @param {Step} [old]
 */
export function stepFields(entities, entity, old = {}) {
  /**
   * @param {string} kind
   * @param {keyof Texts} name
   * @param {string} label
   * @param {object} more
   */
  const field = (kind, name, label, more) => ({
    name,
    label,
    value: old[name],
    required: true,
    wide: true,
    code: name !== "create",
    shown: (/** @type {Values} */ values) => values.kind === kind,
    ...more,
  });
  const options = Object.entries(kindNames());
  return [
    { name: "kind", kind: "choice", label: gettext("What it does"), options, value: kindOf(old), wide: true },
    field("create", "create", gettext("Kind of record"), {
      kind: "choice",
      options: entities.map((each) => [each.name, labelOf(each)]),
    }),
    field("webhook", "webhook", gettext("Webhook"), {
      suggest: () => config.webhooks,
      help: gettext("Its name in the setting DYNMODEL_WEBHOOKS, which holds its address."),
    }),
    field("agent", "agent", gettext("Agent"), { suggest: () => config.agents }),
    field("email", "email", gettext("Recipient"), { help: gettext("A formula, such as customer.email") }),
    field("email", "subject", gettext("Subject"), { help: gettext("A formula, such as concat('Booking ', number)") }),
    field("email", "body", gettext("Text"), {
      kind: "area",
      required: false,
      help: gettext("A formula, such as 'Thank you.'"),
    }),
    ...assignmentFields(entities, entity, old.set ?? old.with ?? {}),
  ];
}

/**
 * The step that the form describes. A formula that was not touched keeps its line breaks.
 * @param {Values} values
 * @param {Partial<Values>} changed
 * @param {Step} [old]
 * @returns {Step}
 */
export function stepFrom(values, changed, old = {}) {
  const text = (/** @type {keyof Texts} */ name) => changed[name]?.trim() ?? old[name] ?? values[name];
  if (values.kind === "email")
    return { email: text("email"), subject: text("subject"), body: text("body") || undefined };
  if (values.kind === "webhook" || values.kind === "agent") return { [values.kind]: text(values.kind) };
  const earlier = Object.values(old.set ?? old.with ?? {});
  const assignments = new Map();
  for (const row of Object.keys(values).flatMap((name) => name.match(/^attribute_(\d+)$/)?.[1] ?? [])) {
    const name = values[`attribute_${row}`].trim();
    const formula = changed[`formula_${row}`]?.trim() ?? earlier[Number(row)] ?? "";
    if (!name && !formula) continue;
    if (!name || !formula) throw new Error(gettext("Each attribute needs a value, and each value an attribute."));
    if (assignments.has(name)) throw new Error(format(gettext("%(name)s has two values. Leave one out."), { name }));
    assignments.set(name, formula);
  }
  const given = Object.fromEntries(assignments);
  return values.kind === "set" ? { set: given } : { create: values.create, with: assignments.size ? given : undefined };
}
