import { config } from "../config.js";
import { format } from "../dom.js";
import { openForm } from "./dialog.js";
import {
  editedLabel,
  followingName,
  labelOf,
  namesFor,
  namingFields,
  ownLabel,
  setAndClear,
  suggestingName,
  textOf,
  withText,
} from "./naming.js";

export const attributeChoices = (entity) => entity.attributes.map((each) => [each.name, labelOf(each)]);

function entityFields(old) {
  const hosts = [["", gettext("No")], ...config.hosts.map((name) => [name, name])];
  const display = [["", gettext("Automatic")], ...(old ? attributeChoices(old) : [])];
  return [
    ...namingFields(old),
    {
      name: "plural",
      label: gettext("Plural"),
      value: textOf(old?.plural),
      help: gettext("If adding an s will not do."),
    },
    {
      name: "display",
      kind: "choice",
      label: gettext("Name each record by"),
      options: display,
      value: old?.display,
      shown: () => Boolean(old),
    },
    { name: "section", label: gettext("Menu section"), value: textOf(old?.menu?.section) },
    { name: "extends", kind: "choice", label: gettext("Extend a built-in model"), options: hosts, value: old?.extends },
    {
      name: "keep_days",
      kind: "number",
      label: gettext("Days of history"),
      value: old?.history?.keep_days,
      help: gettext("How long changes and deleted records are kept: 365 if empty. With 0, no values are kept."),
    },
    { name: "description", kind: "area", label: gettext("Description"), value: old?.description },
    { name: "hidden", kind: "check", label: gettext("Leave it out of the menu"), value: old?.menu?.hidden },
  ];
}

const menuOf = ({ section, hidden }, old) =>
  section || hidden ? { section: withText(old?.menu?.section, section) || null, hidden } : "";

export function addEntity(edit, onAdded) {
  openForm({
    title: gettext("Add an entity"),
    fields: entityFields(null),
    onInput: suggestingName({ isType: true }),
    submit: async (values, _, isForced) => {
      const { name: entity, section, hidden, keep_days, ...keys } = values;
      const menu = menuOf(values);
      await edit(
        [
          { action: "create_entity", entity, ...setAndClear(keys).set, label: ownLabel(values) },
          menu && { action: "update_entity", entity, menu },
          keep_days !== "" && { action: "update_entity", entity, history: { keep_days } },
        ],
        isForced,
      );
      onAdded(entity);
    },
  });
}

export function editEntity(edit, old) {
  openForm({
    title: old.name,
    fields: entityFields(old),
    onInput: followingName(old),
    submit: (values, changed, isForced) => {
      const { name, section, hidden, keep_days, ...keys } = changed;
      if ("keep_days" in changed) keys.history = keep_days === "" ? "" : { keep_days };
      if ("label" in keys) keys.label = editedLabel(old, values);
      if ("plural" in keys) keys.plural = withText(old.plural, keys.plural);
      if ("section" in changed || "hidden" in changed) keys.menu = menuOf(values, old);
      const { set, clear } = setAndClear(keys);
      return edit(
        [
          name && { action: "rename_entity", entity: old.name, new_name: name },
          { action: "update_entity", entity: values.name, ...set, clear },
        ],
        isForced,
      );
    },
  });
}

export function editRule(edit, entity, old) {
  const example = format(gettext("It may use: %(names)s"), {
    names: entity.attributes.map(({ name }) => name).join(", "),
  });
  openForm({
    title: old ? old.name : format(gettext("Add a rule to %(name)s"), entity),
    fields: [
      { name: "name", label: gettext("Name"), value: old?.name, required: true, wide: true },
      {
        name: "check",
        label: gettext("Each record must meet"),
        value: old?.check,
        required: true,
        code: true,
        wide: true,
        help: example,
      },
      { name: "message", label: gettext("Message when it does not"), value: textOf(old?.message), wide: true },
    ],
    submit: async ({ name, check, message }, changed, isForced) => {
      const rule = "name" in changed ? (await namesFor([name]))[0] : name;
      const names = (entity.rules ?? []).map((each) => each.name);
      if (rule !== old?.name && names.includes(rule))
        throw new Error(format(gettext("There is already a rule %(rule)s."), { rule }));
      const target = { entity: entity.name };
      return edit(
        [
          old && rule !== old.name && { action: "remove_rule", ...target, rule: old.name },
          { action: "set_rule", ...target, rule, check, message: withText(old?.message, message) || null },
          old && {
            action: "reorder",
            parts: "rules",
            owner: entity.name,
            names: names.map((each) => (each === old.name ? rule : each)),
          },
        ],
        isForced,
      );
    },
  });
}

/** The operation removes every constraint on the same attributes, so the others among them are added again. */
export function withoutUnique(entity, old) {
  const key = ({ attributes }) => attributes.toSorted().join();
  const twins = entity.unique.filter((each) => each !== old && key(each) === key(old));
  return [
    { action: "remove_unique", entity: entity.name, attributes: old.attributes },
    ...twins.map((each) => ({ action: "add_unique", entity: entity.name, ...each })),
  ];
}

export function editUnique(edit, entity, old) {
  openForm({
    title: gettext("Unique together"),
    fields: [
      {
        name: "attributes",
        kind: "checks",
        label: gettext("No two records may share all of"),
        options: attributeChoices(entity),
        value: old?.attributes,
      },
      {
        name: "where",
        label: gettext("Only among records where"),
        value: old?.where,
        code: true,
        wide: true,
        help: gettext("Empty for all records."),
      },
    ],
    submit: ({ attributes, where }, _, isForced) =>
      edit(
        [
          ...(old ? withoutUnique(entity, old) : []),
          { action: "add_unique", entity: entity.name, attributes, where: where || null },
        ],
        isForced,
      ),
  });
}

export function editLock(edit, entity) {
  openForm({
    title: format(gettext("Lock records of %(name)s"), entity),
    fields: [
      {
        name: "locked",
        label: gettext("Nobody may change or delete a record where"),
        value: entity.locked,
        required: true,
        code: true,
        wide: true,
        help: gettext("For example: status = 'paid'"),
      },
    ],
    submit: ({ locked }, _, isForced) => edit([{ action: "update_entity", entity: entity.name, locked }], isForced),
  });
}
