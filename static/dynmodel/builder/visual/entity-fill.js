// An entity's `fill`: the records that it starts with when it is first published.

import { element, format, table } from "../dom.js";
import { button } from "../notices.js";
import { openForm } from "./dialog.js";
import { labelOf } from "./naming.js";
import { itemActions, none, section } from "./parts.js";

/**
 * @typedef {{name: string, label: unknown, type: string, to?: string, formula?: string}} Attribute
 * @typedef {{from: string, where?: string, with?: Record<string, string>}} Fill
 * @typedef {{name: string, label: unknown, mark?: string, attributes?: Attribute[], fill?: Fill}} Entity
 * @typedef {(operations: object[], isForced?: boolean) => Promise<unknown>} Edit
 */

/**
 * Each other entity, and each of its `many`s, with the words for it.
 * @param {Entity[]} entities
 * @param {Entity} own
 */
function sources(entities, own) {
  return entities
    .filter(({ name }) => name !== own.name)
    .flatMap((entity) => [
      [entity.name, labelOf(entity)],
      ...(entity.attributes ?? [])
        .filter(({ type }) => type === "many")
        .map((links) => [
          `${entity.name}.${links.name}`,
          format(gettext("Link in %(links)s of %(entity)s"), { links: labelOf(links), entity: labelOf(entity) }),
        ]),
    ]);
}

/**
 * What the fill of an attribute most likely is: the link to the source, or the source's attribute of the same name.
 * @param {Entity[]} entities
 * @param {string} from
 * @param {Attribute} attribute
 */
function suggestions(entities, from, attribute) {
  const [name, links] = from.split(".");
  const attributes = entities.find((each) => each.name === name)?.attributes ?? [];
  const likely = attributes.filter((each) => each.name === attribute.name || (each.name === links && attribute.to));
  const names = [...likely, ...attributes].map((each) => each.name);
  return [...new Set(attribute.to === name ? ["id", ...names] : names)];
}

/**
 * @param {Edit} edit
 * @param {Entity[]} entities
 * @param {Entity} entity
 */
function editFill(edit, entities, entity) {
  const stored = (entity.attributes ?? []).filter(({ formula }) => !formula);
  openForm({
    title: format(gettext("Fill %(name)s from existing records"), entity),
    text: gettext(
      "Each value is a formula on the source as it is now. A link to the source itself is id. " +
        "Remove the old attributes in the same draft to move them.",
    ),
    fields: /** @type {any} */ ([
      {
        name: "from",
        kind: "choice",
        label: gettext("One record for each"),
        options: sources(entities, entity),
        value: entity.fill?.from,
        required: true,
      },
      {
        name: "where",
        label: gettext("Only where"),
        value: entity.fill?.where,
        code: true,
        help: gettext("Empty for all. For example: street is not null"),
      },
      ...stored.map((attribute) => ({
        name: `with-${attribute.name}`,
        label: labelOf(attribute),
        value: entity.fill?.with?.[attribute.name],
        code: true,
        suggest: (/** @type {{from: string}} */ { from }) => suggestions(entities, from, attribute),
      })),
    ]),
    onInput: undefined,
    submit: (/** @type {Record<string, string>} */ values, /** @type {unknown} */ _, /** @type {boolean} */ forced) => {
      const typed = stored.map(({ name }) => [name, values[`with-${name}`].trim()]);
      // The form has no field for the link that `extends` implies.
      const given = Object.entries({ ...entity.fill?.with, ...Object.fromEntries(typed) }).filter(([, text]) => text);
      const fill = { from: values.from, where: values.where || null, with: Object.fromEntries(given) };
      return edit([{ action: "update_entity", entity: entity.name, fill }], forced);
    },
  });
}

/**
 * Only for an entity that is not published yet, since the fill of any other has run.
 * @param {Edit} edit
 * @param {Entity[]} entities The published ones, which are what a fill reads.
 * @param {Entity} entity
 */
export function fillSection(edit, entities, entity) {
  if (entity.mark !== "added" || !(entity.fill || entities.length)) return null;
  const open = () => editFill(edit, entities, entity);
  const title = gettext("First records");
  if (!entity.fill) {
    const add = button(gettext("Fill from existing records"), open, { "data-key": "fill:add" });
    return section(title, add, none(gettext("It starts empty.")));
  }
  const { from, where, with: given = {} } = entity.fill;
  const row = [
    [
      sources(entities, entity).find(([name]) => name === from)?.[1] ?? from,
      where && element("div", { className: "quiet" }, element("code", {}, where)),
    ],
    Object.entries(given).map(([name, text]) => element("div", {}, element("code", {}, `${name} = ${text}`))),
    itemActions({
      edit,
      siblings: undefined,
      parts: undefined,
      owner: entity.name,
      name: title,
      key: "fill",
      onEdit: open,
      onRemove: () => edit([{ action: "update_entity", entity: entity.name, clear: ["fill"] }]),
    }),
  ];
  return section(title, null, table([gettext("One record for each"), gettext("With"), gettext("Actions")], [row]));
}
