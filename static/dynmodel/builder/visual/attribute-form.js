import { parseJson } from "../api.js";
import { config } from "../config.js";
import { format } from "../dom.js";
import { formats } from "../formats.js";
import { openForm } from "./dialog.js";
import {
  addressOf,
  editedLabel,
  followingName,
  labelOf,
  namingFields,
  ownLabel,
  pascalCase,
  setAndClear,
  suggestingName,
  valuesFrom,
} from "./naming.js";

const NEW_LIST = "*";
const MAX_STEM_LENGTH = 95;

export const typeNames = () => config.typeLabels;

const same = (names) => names.map((name) => [name, name]);

function fieldsFor(old, document) {
  const applies =
    (key) =>
    ({ type, formula }) => {
      const isComputed = formula && config.types[type].includes("formula");
      return (
        (key === "required" || config.types[type].includes(key)) && !(isComputed && config.storedOptions.includes(key))
      );
    };
  const option = (name, label, more = {}) => ({ name, label, value: old?.[name], shown: applies(name), ...more });
  const formula = (name, label, help) => option(name, label, { code: true, wide: true, help });
  const textFormat = (name, label) =>
    option(name, label, {
      kind: "choice",
      options: [["", gettext("As the texts show")], ...Object.entries(formats()[name])],
      help: gettext("For a change of type, or a fill."),
    });
  const hasAny = (...keys) => keys.some((key) => old?.[key] !== undefined);
  const groups = (action, label) => [
    { name: `limit_${action}`, kind: "check", label, value: old?.permissions?.[action] },
    {
      name: action,
      kind: "lines",
      label: action === "view" ? gettext("Groups that may see it") : gettext("Groups that may change it"),
      help: gettext("One on each line. With none, only superusers may."),
      value: old?.permissions?.[action],
      shown: (values) => values[`limit_${action}`],
    },
  ];
  const targets = same([...(document.entities ?? []).map(({ name }) => name), ...config.hosts]);
  const lists = [[NEW_LIST, gettext("A new list")], ...same((document.enumerations ?? []).map(({ name }) => name))];
  const deletions = [
    ["protect", gettext("Refuse")],
    ["cascade", gettext("Delete this record too")],
    ["set_null", gettext("Empty the link")],
  ];
  const fallback =
    old?.default !== undefined && (old.type === "json" || typeof old.default === "object")
      ? JSON.stringify(old.default)
      : old?.default;
  return [
    ...namingFields(old),
    { name: "type", kind: "choice", label: gettext("Type"), options: Object.entries(typeNames()), value: old?.type },
    option("to", gettext("Links to"), { kind: "choice", options: targets }),
    option("enumeration", gettext("List"), { kind: "choice", options: lists }),
    {
      name: "values",
      kind: "lines",
      label: gettext("Values"),
      help: gettext("One on each line."),
      required: true,
      shown: ({ type, enumeration }) => type === "enum" && enumeration === NEW_LIST,
    },
    option("create_missing", gettext("Create the records that existing texts name"), { kind: "check" }),
    option("on_delete", gettext("When the linked record is deleted"), { kind: "choice", options: deletions }),
    option("default", gettext("Default"), {
      value: fallback,
      kind: String(fallback).includes("\n") ? "area" : "text",
      suggest: ({ type, enumeration, values }) => {
        const listed = document.enumerations?.find(({ name }) => name === enumeration)?.values?.map(labelOf);
        return { boolean: ["true", "false"], enum: listed ?? values }[type] ?? [];
      },
    }),
    option("unit", gettext("Unit"), { help: gettext("Shown with the number. For example: EUR or kg") }),
    option("accept", gettext("Accepts"), {
      kind: "choice",
      options: [
        ["", gettext("Any file")],
        ["image", gettext("Images only")],
      ],
    }),
    option("required", gettext("Required"), { kind: "check" }),
    option("unique", gettext("Unique"), { kind: "check" }),
    option("inline", gettext("Edit inside the linked record's form"), { kind: "check" }),
    { heading: gettext("Limits"), open: hasAny("length", "digits", "places", "min", "max", "pattern") },
    option("length", gettext("Maximum length"), { kind: "number" }),
    option("pattern", gettext("Pattern"), { code: true, help: gettext("A regular expression.") }),
    option("digits", gettext("Digits in all"), { kind: "number" }),
    option("places", gettext("Decimal places"), { kind: "number" }),
    option("min", gettext("Minimum")),
    option("max", gettext("Maximum")),
    { heading: gettext("Formulas"), open: hasAny("formula", "default_formula", "on_save", "fill") },
    formula("formula", gettext("Always compute it as"), gettext("For example: price * quantity")),
    formula("default_formula", gettext("Compute the default as"), gettext("For example: today()")),
    formula("on_save", gettext("On every save, set it to"), gettext("For example: now(). Nobody can type it.")),
    formula("fill", gettext("Fill existing records with"), gettext("Runs once, for the records that are empty here.")),
    { heading: gettext("Access"), open: hasAny("permissions") },
    ...groups("view", gettext("Limit who may see it")),
    ...groups("change", gettext("Limit who may change it")),
    { heading: gettext("More"), open: hasAny("date_order", "decimal_mark") },
    { name: "description", kind: "area", label: gettext("Help text"), value: old?.description },
    option("reverse", gettext("Name from the other side"), {
      code: true,
      help: gettext("For formulas such as count(orders)."),
    }),
    textFormat("date_order", gettext("Read existing texts")),
    textFormat("decimal_mark", gettext("Read existing texts")),
    option("index", gettext("Index it for faster searches"), { kind: "check" }),
  ];
}

/** A name for a new list. One that an earlier attribute left behind is used again if it has the same values. */
function listFor({ entities = [], enumerations = [] }, stem, values) {
  const outline = (all = []) => JSON.stringify(all.map((each) => [each.name, labelOf(each)]));
  const isUsed = ({ name }) => entities.some((each) => each.attributes?.some((one) => one.enumeration === name));
  for (let number = 1; ; number += 1) {
    const name = stem.slice(0, MAX_STEM_LENGTH) + (number > 1 ? number : "");
    const found = enumerations.find((each) => each.name.toLowerCase() === name.toLowerCase());
    if (!found) return { name, isNew: true };
    if (!isUsed(found) && outline(found.values) === outline(values)) return { name: found.name, isNew: false };
  }
}

/** The form's values as keys of an attribute, and the operation that makes a new list if it needs one. */
async function translate(document, entity, values, wanted) {
  const { limit_view, limit_change, view, change, values: labels, ...keys } = wanted;
  const first = [];
  if (["limit_view", "limit_change", "view", "change"].some((key) => key in wanted)) {
    keys.permissions = values.view || values.change ? { view: values.view, change: values.change } : "";
  }
  let listed = document.enumerations?.find(({ name }) => name === values.enumeration)?.values;
  if (values.enumeration === NEW_LIST) {
    listed = await valuesFrom(values.values);
    const { name, isNew } = listFor(document, entity.name + pascalCase(values.name), listed);
    keys.enumeration = name;
    if (isNew) first.push({ action: "create_enumeration", enumeration: name, values: listed });
  }
  if (values.type === "enum" && keys.default) {
    keys.default = listed?.find((each) => labelOf(each) === keys.default)?.name ?? keys.default;
  }
  try {
    if (values.type === "json" && keys.default) keys.default = parseJson(keys.default);
  } catch {
    throw new Error(gettext('The default must be JSON, such as {"size": 1} or "text" in double quotes.'));
  }
  return { first, keys };
}

export function addAttribute(edit, document, entity) {
  openForm({
    title: format(gettext("Add an attribute to %(name)s"), entity),
    fields: fieldsFor(null, document),
    onInput: suggestingName(),
    submit: async (values, _, isForced) => {
      const { first, keys } = await translate(document, entity, values, values);
      const attribute = { ...setAndClear(keys).set, label: ownLabel(values) };
      return edit([...first, { action: "add_attribute", entity: entity.name, attribute }], isForced);
    },
  });
}

export function editAttribute(edit, document, entity, old) {
  openForm({
    title: `${entity.name}.${old.name}`,
    fields: fieldsFor(old, document),
    onInput: followingName(old),
    submit: async (values, changed, isForced) => {
      // A choice that the new type has brought into the form counts, even if it was left as it came.
      const needed = "type" in changed ? { to: values.to, enumeration: values.enumeration } : {};
      const {
        first,
        keys: { name, ...keys },
      } = await translate(document, entity, values, { ...needed, ...changed });
      if ("label" in keys) keys.label = editedLabel(old, values);
      const { set, clear } = setAndClear(keys);
      const target = { entity: entity.name, attribute: addressOf({ ...old, name: values.name }) };
      return edit(
        [
          ...first,
          name && { action: "rename_attribute", ...target, attribute: addressOf(old), new_name: name },
          { action: "update_attribute", ...target, changes: set, clear },
        ],
        isForced,
      );
    },
  });
}
