// An entity's automations: their section of its page, and the forms for one and for its steps.

import { config } from "../config.js";
import { element, format, table } from "../dom.js";
import { button, refusal } from "../notices.js";
import { openForm } from "./dialog.js";
import { editedLabel, labelOf, namingFields, ownLabel, suggestingName } from "./naming.js";
import { itemActions, itemButton, none, section } from "./parts.js";
import { describeStep, stepFields, stepFrom } from "./steps.js";

/**
 * @typedef {import("./steps.js").Step} Step
 * @typedef {import("./steps.js").Values} Values
 * @typedef {object} Automation
 * @property {string} name
 * @property {import("./record-views.js").Label} label
 * @property {string} trigger
 * @property {string[]} [groups]
 * @property {string} [cron]
 * @property {string} [when]
 * @property {Step[]} do
 *
 * @typedef {import("./steps.js").Entity & {automations?: Automation[]}} Entity
 * @typedef {object} Place The entity whose page it is, and what the forms need of the visual editor.
 * @property {import("./grants.js").Edit} edit
 * @property {Entity[]} entities
 * @property {Entity} entity
 */

/** @returns {Record<string, string>} */
const triggerNames = () => ({
  create: gettext("A record is added"),
  change: gettext("A record is changed"),
  delete: gettext("A record is deleted"),
  button: gettext("Somebody presses its button"),
  schedule: gettext("A schedule is due"),
});

/** @param {Place} place */
export function automationsSection(place) {
  const { automations = [] } = place.entity;
  return section(
    gettext("Automations"),
    button(gettext("Add an automation"), () => editAutomation(place), { "data-key": "add-automation" }),
    automations.length
      ? automations.map((each) => automationTable(place, each))
      : none(gettext("None yet. An automation follows a save, a button or a schedule with steps of its own.")),
  );
}

/**
 * @param {Place} place
 * @param {Automation} automation
 */
function automationTable(place, automation) {
  const { edit, entities, entity } = place;
  const { name, trigger, groups = [], cron, when, do: steps } = automation;
  const [label, key] = [labelOf(automation), `automation-${name}`];
  const detail = (/** @type {string} */ title, /** @type {Node | string} */ text) =>
    element("div", { className: "quiet" }, `${title}: `, text);
  const actions = {
    edit,
    siblings: entity.automations?.map((each) => each.name),
    name: label,
    address: name,
    key,
    parts: "automations",
    owner: entity.name,
    onEdit: () => editAutomation(place, automation),
    onRemove: () => edit([{ action: "remove_automation", entity: entity.name, automation: name }]),
  };
  const opening = [
    gettext("Trigger"),
    [
      triggerNames()[trigger],
      trigger === "button" && detail(gettext("For"), groups.join(", ") || gettext("superusers only")),
      cron && detail(gettext("Schedule"), element("code", {}, cron)),
      when && detail(gettext("Only when"), element("code", {}, when)),
    ],
    itemActions(/** @type {never} */ (actions)),
  ];
  const rows = steps.map((step, index) => [
    format(gettext("Step %(number)s"), { number: index + 1 }),
    describeStep(entities, entity, step),
    stepActions(place, automation, index),
  ]);
  const add = itemButton(gettext("Add a step"), label, `${key}:add`, () => editStep(place, automation, steps.length));
  return element(
    "div",
    { className: "automation" },
    element("h5", {}, label, " ", element("code", { className: "quiet" }, name)),
    table([gettext("Part"), gettext("Definition"), gettext("Actions")], [opening, ...rows]),
    add,
  );
}

/**
 * @param {Place} place
 * @param {Automation} automation
 * @param {number} index
 */
function stepActions(place, automation, index) {
  const steps = automation.do;
  const name = format(gettext("step %(number)s of %(label)s"), { number: index + 1, label: labelOf(automation) });
  const key = `automation-${automation.name}-${index}`;
  const store = (/** @type {Step[]} */ changed) => save(place, { ...automation, do: changed }, automation);
  const others = steps.toSpliced(index, 1);
  const move = (/** @type {string} */ sign, /** @type {string} */ title, /** @type {number} */ by) =>
    button(sign, () => store(others.toSpliced(index + by, 0, steps[index])), {
      "aria-label": `${title}: ${name}`,
      title,
      "data-key": `${key}:${by}`,
      disabled: steps[index + by] === undefined,
    });
  return element(
    "div",
    { className: "buttons item-actions" },
    itemButton(gettext("Edit"), name, `${key}:edit`, () => editStep(place, automation, index)),
    move("↑", gettext("Move up"), -1),
    move("↓", gettext("Move down"), 1),
    itemButton(gettext("Remove"), name, `${key}:remove`, () => store(others), { disabled: others.length === 0 }),
  );
}

/**
 * Puts the automation in the place of `old`, if there is one.
 * @param {Place} place
 * @param {Automation} automation
 * @param {Automation | undefined} old
 * @param {boolean} [isForced]
 */
async function save({ edit, entity }, automation, old, isForced) {
  const { name } = automation;
  const present = entity.automations ?? [];
  if (name !== old?.name && present.some((each) => each.name === name)) {
    throw refusal(format(gettext("There is already an automation named %(name)s. Choose another name."), { name }));
  }
  const setting = { action: "set_automation", entity: entity.name, automation };
  if (!old || old.name === name) return edit([setting], isForced);
  const removal = { action: "remove_automation", entity: entity.name, automation: old.name };
  const names = present.map((each) => (each.name === old.name ? name : each.name));
  return edit([removal, setting, { action: "reorder", parts: "automations", owner: entity.name, names }], isForced);
}

/** @param {Automation} [old] */
function automationFields(old) {
  const shownFor = (/** @type {string} */ wanted) => (/** @type {Values} */ values) => values.trigger === wanted;
  const known = [...new Set([...config.groups, ...(old?.groups ?? [])])];
  return [
    ...namingFields(old),
    {
      name: "trigger",
      kind: "choice",
      label: gettext("Trigger"),
      options: Object.entries(triggerNames()),
      value: old?.trigger,
      wide: true,
    },
    known.length > 0 && {
      name: "groups",
      kind: "checks",
      label: gettext("Who may press it, besides superusers"),
      options: known.map((each) => [each, each]),
      value: old?.groups,
      shown: shownFor("button"),
    },
    {
      name: "new_group",
      label: gettext("A new group that may press it"),
      wide: true,
      help: gettext("It is created when you publish."),
      shown: shownFor("button"),
    },
    {
      name: "cron",
      label: gettext("Times"),
      value: old?.cron,
      required: true,
      code: true,
      wide: true,
      help: gettext("Minute, hour, day, month and weekday. For Mondays at 8:00: 0 8 * * 1"),
      shown: shownFor("schedule"),
    },
    {
      name: "when",
      label: gettext("Only when"),
      value: old?.when,
      code: true,
      wide: true,
      help: gettext("Empty for always. For example: status = 'confirmed'. A change fires it as this turns true."),
    },
  ].filter(Boolean);
}

/**
 * Adds an automation, with its first step, if there is no `old` one.
 * @param {Place} place
 * @param {Automation} [old]
 */
function editAutomation(place, old) {
  /**
   * @param {Values & {name: string, label: string, groups?: string[]}} values
   * @param {Partial<Values>} changed
   * @param {boolean} isForced
   */
  const submit = (values, changed, isForced) => {
    const automation = {
      name: values.name,
      label: (old ? editedLabel(old, values) : ownLabel(values)) || null,
      trigger: values.trigger,
      groups: [...new Set([...(values.groups ?? []), values.new_group?.trim()])].filter(Boolean),
      cron: values.cron?.trim(),
      when: changed.when?.trim() ?? old?.when,
      do: old?.do ?? [stepFrom(values, changed)],
    };
    return save(place, automation, old, isForced);
  };
  const first = old
    ? []
    : [{ heading: gettext("First step"), open: true }, ...stepFields(place.entities, place.entity)];
  const title = old ? gettext("Edit the automation") : gettext("Add an automation");
  // Programs press a button by its name, so that does not follow a new label.
  const onInput = old ? undefined : suggestingName();
  openForm(/** @type {never} */ ({ title, fields: [...automationFields(old), ...first], onInput, submit }));
}

/**
 * Adds a step if there is none at `index`.
 * @param {Place} place
 * @param {Automation} automation
 * @param {number} index
 */
function editStep(place, automation, index) {
  const old = automation.do[index];
  /**
   * @param {Values} values
   * @param {Partial<Values>} changed
   * @param {boolean} isForced
   */
  const submit = (values, changed, isForced) => {
    const steps = automation.do.toSpliced(index, 1, stepFrom(values, changed, old));
    return save(place, { ...automation, do: steps }, automation, isForced);
  };
  const title = format(gettext("Step %(number)s of %(label)s"), { number: index + 1, label: labelOf(automation) });
  openForm(/** @type {never} */ ({ title, fields: stepFields(place.entities, place.entity, old), submit }));
}
