// An entity's totals, board, calendar and saved views, and their forms.

import { element, format, table } from "../dom.js";
import { button } from "../notices.js";
import { openForm } from "./dialog.js";
import { attributeChoices } from "./entity-forms.js";
import { labelOf, textOf, withText } from "./naming.js";
import { itemActions, itemButton, section } from "./parts.js";

/**
 * @typedef {import("./grants.js").Edit} Edit
 * @typedef {string | Record<string, string>} Label
 * @typedef {{name: string, label: Label, type: string}} Attribute
 * @typedef {{label: Label, where?: string, ordering?: string[], columns?: string[], group_by?: string}} SavedView
 * @typedef {object} Views
 * @property {{totals?: string[], saved?: SavedView[]}} [list]
 * @property {{by: string}} [board]
 * @property {{starts: string, ends?: string}} [calendar]
 * @typedef {{name: string, attributes: Attribute[], views?: Views}} Entity
 * @typedef {Record<string, string> & {names: string[], columns: string[]}} Values
 */

const NUMBERS = ["integer", "decimal", "float"];
const UNORDERED = ["json", "file", "many"];

/** @param {unknown} content */
const quiet = (content) => element("div", { className: "quiet" }, content);

/**
 * @param {string} title
 * @param {object[]} fields
 * @param {(values: Values, changed: Partial<Values>, isForced: boolean) => Promise<unknown>} submit
 */
const open = (title, fields, submit) => openForm(/** @type {never} */ ({ title, fields, submit }));

/**
 * The names and labels of the attributes whose type fits.
 * @param {Entity} entity
 * @param {(type: string) => boolean} fits
 * @returns {string[][]}
 */
const choicesOf = ({ attributes }, fits) =>
  attributeChoices({ attributes: attributes.filter(({ type }) => fits(type)) });

/**
 * @param {Entity} entity
 * @param {string} name
 */
function labelFor(entity, name) {
  const attribute = entity.attributes.find((each) => each.name === name);
  return attribute ? labelOf(attribute) : name;
}

/**
 * @param {Entity} entity
 * @param {string} term An attribute's name, with a `-` before it to sort downwards.
 */
function directionOf(entity, term) {
  const text = term.startsWith("-") ? gettext("%(label)s, descending") : gettext("%(label)s, ascending");
  return format(text, { label: labelFor(entity, term.replace(/^-/, "")) });
}

/**
 * @param {Edit} edit
 * @param {Entity} entity
 */
export function recordViewsSection(edit, entity) {
  const saved = entity.views?.list?.saved ?? [];
  return section(
    gettext("Views"),
    button(gettext("Add a saved view"), () => editSavedView(edit, entity), { "data-key": "add-saved-view" }),
    table(
      [gettext("View"), gettext("Shows"), gettext("Actions")],
      [
        totalsRow(edit, entity),
        boardRow(edit, entity),
        calendarRow(edit, entity),
        ...saved.map((view, index) => savedViewRow(edit, entity, view, index)),
      ],
    ),
  );
}

/**
 * A row for one key of `update_views`. Where `read` gives nothing for the form's values, the key is removed.
 * @param {Edit} edit
 * @param {Entity} entity
 * @param {object} row
 * @param {string} row.key
 * @param {string} row.title
 * @param {string | undefined} row.summary
 * @param {string | false} row.obstacle Why the entity cannot have it yet.
 * @param {object[]} row.fields
 * @param {(values: Values) => unknown} row.read
 */
function viewRow(edit, entity, { key, title, summary, obstacle, fields, read }) {
  const onEdit = () =>
    open(title, fields, (values, _, isForced) => {
      const value = read(values);
      const change = value ? { [key]: value } : { clear: [key] };
      return edit([{ action: "update_views", entity: entity.name, ...change }], isForced);
    });
  const control = itemButton(gettext("Edit"), title, `view:${key}`, onEdit, { disabled: !summary && !!obstacle });
  return [
    title,
    summary || quiet(obstacle || gettext("None")),
    element("div", { className: "buttons item-actions" }, control),
  ];
}

/**
 * @param {Edit} edit
 * @param {Entity} entity
 */
function totalsRow(edit, entity) {
  const value = entity.views?.list?.totals;
  const options = choicesOf(entity, (type) => NUMBERS.includes(type));
  return viewRow(edit, entity, {
    key: "totals",
    title: gettext("Totals"),
    summary: value?.map((name) => labelFor(entity, name)).join(", "),
    obstacle: !options.length && gettext("Needs a number."),
    fields: [{ name: "names", kind: "checks", label: gettext("Add up under the list"), options, value }],
    read: ({ names }) => names.length && names,
  });
}

/**
 * @param {Edit} edit
 * @param {Entity} entity
 */
function boardRow(edit, entity) {
  const value = entity.views?.board?.by;
  const choices = choicesOf(entity, (type) => ["enum", "reference"].includes(type));
  const options = [["", gettext("No board")], ...choices];
  return viewRow(edit, entity, {
    key: "board",
    title: gettext("Board"),
    summary: value && format(gettext("Cards by %(label)s"), { label: labelFor(entity, value) }),
    obstacle: !choices.length && gettext("Needs a list of values or a link."),
    fields: [{ name: "by", kind: "choice", label: gettext("A column for each"), options, value, wide: true }],
    read: ({ by }) => by && { by },
  });
}

/**
 * @param {Edit} edit
 * @param {Entity} entity
 */
function calendarRow(edit, entity) {
  const { starts, ends } = entity.views?.calendar ?? {};
  const choices = choicesOf(entity, (type) => ["date", "datetime"].includes(type));
  const labels = { starts: labelFor(entity, starts ?? ""), ends: labelFor(entity, ends ?? "") };
  return viewRow(edit, entity, {
    key: "calendar",
    title: gettext("Calendar"),
    summary: ends ? format(gettext("From %(starts)s to %(ends)s"), labels) : labels.starts,
    obstacle: !choices.length && gettext("Needs a date."),
    fields: [
      {
        name: "starts",
        kind: "choice",
        label: gettext("Starts"),
        options: [["", gettext("No calendar")], ...choices],
        value: starts,
      },
      {
        name: "ends",
        kind: "choice",
        label: gettext("Ends"),
        options: [["", gettext("No end")], ...choices],
        value: ends,
        shown: (/** @type {Values} */ values) => Boolean(values.starts),
      },
    ],
    read: (values) => values.starts && { starts: values.starts, ends: values.ends },
  });
}

/**
 * A text by which the server finds the view. Another view may have the same text in a language other than English.
 * @param {SavedView} view
 */
const addressOf = ({ label }) => (typeof label === "string" ? label : (label.en ?? Object.values(label)[0]));

/**
 * @param {Edit} edit
 * @param {Entity} entity
 * @param {SavedView} view
 * @param {number} index
 */
function savedViewRow(edit, entity, view, index) {
  const { where, ordering, columns, group_by } = view;
  const order = ordering?.map((term) => directionOf(entity, term)).join("; ");
  const labels = columns?.map((name) => labelFor(entity, name)).join(", ");
  const facts = [
    order && format(gettext("Sorted by %(order)s."), { order }),
    group_by && format(gettext("Grouped by %(label)s."), { label: labelFor(entity, group_by) }),
    labels && format(gettext("Columns: %(labels)s."), { labels }),
  ];
  const actions = {
    name: textOf(view.label),
    key: `saved-view-${index}`,
    onEdit: () => editSavedView(edit, entity, view),
    onRemove: () => edit([{ action: "remove_saved_view", entity: entity.name, label: addressOf(view) }]),
  };
  return [
    [element("strong", {}, textOf(view.label)), quiet(gettext("Saved view"))],
    [where ? element("code", {}, where) : gettext("All records"), quiet(facts.filter(Boolean).join(" "))],
    itemActions(/** @type {never} */ (actions)),
  ];
}

/**
 * @param {Entity} entity
 * @param {SavedView} [old]
 */
function savedViewFields(entity, old) {
  const ordered = choicesOf(entity, (type) => !UNORDERED.includes(type));
  const directions = ordered.flatMap(([name]) => [name, `-${name}`].map((term) => [term, directionOf(entity, term)]));
  /** @type {(name: string, label: string, value: string | undefined, empty: string, options: string[][]) => object} */
  const choice = (name, label, value, empty, options) => ({
    name,
    kind: "choice",
    label,
    value,
    options: [["", empty], ...options],
  });
  return [
    { name: "label", label: gettext("Label"), value: textOf(old?.label), required: true, wide: true },
    {
      name: "where",
      label: gettext("Only records where"),
      value: old?.where,
      code: true,
      wide: true,
      help: gettext("Empty for all records. For example: owner = user()"),
    },
    choice("first", gettext("Sort by"), old?.ordering?.[0], gettext("As the list"), directions),
    choice("second", gettext("Then by"), old?.ordering?.[1], gettext("Nothing"), directions),
    choice("group_by", gettext("Group by"), old?.group_by, gettext("Nothing"), ordered),
    {
      name: "columns",
      kind: "checks",
      label: gettext("Columns"),
      options: [["id", "ID"], ...attributeChoices(entity)],
      value: old?.columns,
      help: gettext("With none ticked, it has the columns of the list."),
    },
  ];
}

/**
 * @param {Edit} edit
 * @param {Entity} entity
 * @param {SavedView} [old]
 */
function editSavedView(edit, entity, old) {
  open(gettext("Saved view"), savedViewFields(entity, old), (values, changed, isForced) => {
    const label = values.label.trim();
    const plain = (/** @type {string} */ text) => text.toLowerCase().trim().split(/\s+/).join(" ");
    const others = (entity.views?.list?.saved ?? []).filter((each) => each !== old);
    if (others.some((each) => [addressOf(each), textOf(each.label)].map(plain).includes(plain(label)))) {
      throw new Error(format(gettext("There is already a saved view “%(label)s”. Choose another label."), { label }));
    }
    // The form has no room for a third sort term, or for the line breaks of a condition. Both stay as they are.
    const ordering = [values.first, values.second, ...(old?.ordering?.slice(2) ?? [])].filter(Boolean);
    const view = {
      label: withText(old?.label, label),
      where: changed.where?.trim() ?? old?.where,
      ordering: ordering.length ? ordering : null,
      columns: values.columns.length ? values.columns : null,
      group_by: values.group_by,
    };
    return edit([{ action: "set_saved_view", entity: entity.name, view, replaces: old && addressOf(old) }], isForced);
  });
}
