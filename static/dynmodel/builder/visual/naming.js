import { api } from "../api.js";
import { config } from "../config.js";
import { format } from "../dom.js";

const words = (name) => name.match(/[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+/g) ?? [];
const upperFirst = (text) => text.slice(0, 1).toUpperCase() + text.slice(1);

export const pascalCase = (name) => words(name).map(upperFirst).join("");

/** The server's name for each label, whatever its script. A type is an entity or an enumeration. */
export const namesFor = (labels, isType = false) => api("POST", `${config.page}names/`, { labels, is_type: isType });

/** How an operation names an element so that no other of that name is hit. */
export const addressOf = ({ name, uid }) => (uid ? `${name}#${uid}` : name);

/** The label of something that has none of its own. */
export const humanise = (name) =>
  upperFirst(
    words(name)
      .map((word) => (word === word.toUpperCase() ? word : word.toLowerCase()))
      .join(" "),
  ) || name;

const shownLanguages = new Map();

/** Takes from an outline which language of each label the server shows to this user. */
export function adoptLanguages(outline) {
  for (const [offered, shown] of Object.entries(outline.label_languages)) shownLanguages.set(offered, shown);
}

const languageOf = (label) => shownLanguages.get(Object.keys(label).sort().join(" ")) ?? Object.keys(label)[0];

/** A label may be a map from language to text. Forms show one language, and leave the others as they are. */
export const textOf = (label) => (label && typeof label === "object" ? label[languageOf(label)] : label);

export function withText(label, text) {
  if (!label || typeof label !== "object") return text;
  if (text === textOf(label)) return label;
  // What was shown in another language, for want of the user's, stays as it is.
  const [shown, own] = [languageOf(label), config.language].map((each) => each.toLowerCase().split(/[-_]/)[0]);
  const language = shown === own ? languageOf(label) : own;
  const entries = Object.entries({ ...label, [language]: text }).filter(([, each]) => each);
  return entries.length ? Object.fromEntries(entries) : "";
}

export const labelOf = ({ name, label }) => (label ? textOf(label) : humanise(name));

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
      required: Boolean(old),
      pattern: "[A-Za-z][A-Za-z0-9_]*",
      code: true,
      help,
    },
  ];
}

/** For a new element: the name follows the label until it is typed in itself. */
export function suggestingName({ isType = false } = {}) {
  let isOwn = false;
  let namedLabel = "";
  let asking = Promise.resolve();
  const suggest = async (label, name) => {
    const text = label.value;
    if (isOwn || (text === namedLabel && name.value)) return;
    const [suggestion] = text ? await namesFor([text], isType) : [""];
    if (isOwn) return;
    [namedLabel, name.value] = [text, suggestion];
    // Whoever has just moved into the field is about to type over it.
    if (name === document.activeElement) name.select();
  };
  return ({ label, name }, edited) => {
    if (edited === name) isOwn = name.value !== "";
    if (edited && edited !== label) return;
    asking = asking.catch(() => {}).then(() => suggest(label, name));
    return asking;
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
export async function valuesFrom(lines) {
  const labels = [...new Set(lines)];
  return (await namesFor(labels)).map((name, index) => {
    const label = labels[index];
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
