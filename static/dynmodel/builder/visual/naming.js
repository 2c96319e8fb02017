import { config } from "../config.js";
import { format } from "../dom.js";

const words = (text) =>
  text
    .replaceAll("ß", "ss")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .match(/[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+/g) ?? [];
const upperFirst = (text) => text.slice(0, 1).toUpperCase() + text.slice(1);

export const snakeCase = (text) => words(text).join("_").toLowerCase();
export const pascalCase = (text) => words(text).map(upperFirst).join("");

/** The label of something that has none of its own. */
export const humanise = (name) =>
  upperFirst(
    words(name)
      .map((word) => (word === word.toUpperCase() ? word : word.toLowerCase()))
      .join(" "),
  ) || name;

const languageOf = (label) =>
  [config.language, config.language.split("-")[0], "en", ...Object.keys(label)].find((key) => key in label);

/** A label may be a map from language to text. Forms show one language, and leave the others as they are. */
export const textOf = (label) => (label && typeof label === "object" ? label[languageOf(label)] : label);

export function withText(label, text) {
  if (!label || typeof label !== "object") return text;
  if (text === textOf(label)) return label;
  // What was shown in another language, for want of the user's, stays as it is.
  const own = [config.language, config.language.split("-")[0]];
  const entries = Object.entries({ ...label, [own.find((key) => key in label) ?? own[1]]: text }).filter(
    ([, each]) => each,
  );
  return entries.length ? Object.fromEntries(entries) : "";
}

export const labelOf = ({ name, label }) => textOf(label) ?? humanise(name);

export function namingFields(old) {
  const help = gettext("For formulas and the API: a letter, then letters, digits and _.");
  return [
    {
      name: "label",
      label: gettext("Label"),
      value: old && labelOf(old),
      required: !old,
      help:
        typeof old?.label === "object"
          ? format(gettext("It has texts in: %(languages)s"), { languages: Object.keys(old.label).join(", ") })
          : gettext("What people see."),
    },
    {
      name: "name",
      label: gettext("Name"),
      value: old?.name,
      required: true,
      pattern: "[A-Za-z][A-Za-z0-9_]*",
      code: true,
      help,
    },
  ];
}

/** For a new element: the name follows the label until it is typed in itself. */
export function suggestingName(convert) {
  let isOwn = false;
  return ({ label, name }, edited) => {
    if (edited === name) isOwn = name.value !== "";
    if (edited === label && !isOwn) name.value = convert(label.value).replace(/^(?=\d)/, convert("n"));
  };
}

/** For an existing one: a label that only spells out the name follows it, until it is typed in itself. */
export function followingName(old) {
  let isOwn = labelOf(old) !== humanise(old.name);
  return ({ label, name }, edited) => {
    isOwn ||= edited === label;
    if (edited === name && !isOwn) label.value = humanise(name.value);
  };
}

/** The label to store after an edit. It is empty where the name says as much. */
export const editedLabel = (old, { name, label }) =>
  typeof old.label === "object" || label !== humanise(name) ? withText(old.label, label) : "";

export const ownLabel = ({ name, label }) => (label && label !== humanise(name) ? label : undefined);

/** An enumeration's values from what a person would call them, each with a name of its own. */
export function valuesFrom(labels) {
  const taken = new Set();
  return [...new Set(labels)].map((label, index) => {
    const base = snakeCase(label.replace(/\+$/, " plus").replace(/-$/, " minus")).replace(/^(?=\d)/, "value_");
    const name = base && !taken.has(base) ? base : `${base || "value"}_${index + 1}`;
    taken.add(name);
    return { name, label: label === name ? undefined : ownLabel({ name, label }) };
  });
}

/** Splits edited keys into those to set and those to reset. */
export function setAndClear(changed) {
  const entries = Object.entries(changed);
  return {
    set: Object.fromEntries(entries.filter(([, value]) => value !== "")),
    clear: entries.filter(([, value]) => value === "").map(([key]) => key),
  };
}
