// The part of an entity's page that shapes its screens.

import { element, format, table } from "../dom.js";
import { button } from "../notices.js";
import { openForm } from "./dialog.js";
import { attributeChoices } from "./entity-forms.js";
import { textOf, withText } from "./naming.js";
import { itemButton, section } from "./parts.js";

export function viewsSection(edit, entity) {
  const views = entity.views ?? {};
  const { list = {}, form = {} } = views;
  const sections = form.sections ?? [];
  const save = (changes, isForced) =>
    edit([{ action: "set_views", entity: entity.name, views: { ...views, ...changes } }], isForced);
  const saveSections = (all, isForced) => save({ form: { ...form, sections: all } }, isForced);
  const choices = attributeChoices(entity);
  const withId = [["id", "ID"], ...choices];

  /** A list of attributes that is automatic unless it is chosen, and whose order matters. */
  const listRow = (key, label, options) => [
    label,
    list[key]
      ? chips(list[key], key, (names) => save({ list: { ...list, [key]: names } }))
      : quiet(gettext("Automatic")),
    actions(
      itemButton(gettext("Edit"), label, `view:${key}`, () =>
        openForm({
          title: label,
          fields: [
            { name: "automatic", kind: "check", label: gettext("Choose automatically"), value: !list[key] },
            { name: "names", kind: "checks", label, options, value: list[key], shown: ({ automatic }) => !automatic },
          ],
          submit: ({ names }, _, isForced) => save({ list: { ...list, [key]: names ?? null } }, isForced),
        }),
      ),
    ),
  ];
  const directions = withId.flatMap(([name, label]) => [
    [name, format(gettext("%(label)s, ascending"), { label })],
    [`-${name}`, format(gettext("%(label)s, descending"), { label })],
  ]);

  const editSection = (index) =>
    openForm({
      title: gettext("Form section"),
      fields: [
        { name: "label", label: gettext("Heading"), value: textOf(sections[index]?.label), wide: true },
        {
          name: "attributes",
          kind: "checks",
          label: gettext("Attributes"),
          options: choices,
          value: sections[index]?.attributes,
        },
      ],
      submit: ({ label, attributes }, _, isForced) =>
        saveSections(
          sections.toSpliced(index, 1, { label: withText(sections[index]?.label, label) || null, attributes }),
          isForced,
        ),
    });
  const sectionRow = (each, index) => {
    const label = format(gettext("Section %(name)s"), { name: textOf(each.label) ?? index + 1 });
    const up = () => saveSections(sections.toSpliced(index - 1, 2, each, sections[index - 1]));
    return [
      label,
      chips(each.attributes, `section${index}`, (attributes) =>
        saveSections(sections.with(index, { ...each, attributes })),
      ),
      actions(
        itemButton(gettext("Edit"), label, `section-${each.attributes[0]}:edit`, () => editSection(index)),
        index > 0 &&
          button("↑", up, {
            "aria-label": `${gettext("Move up")}: ${label}`,
            "data-key": `section-${each.attributes[0]}:up`,
          }),
        itemButton(gettext("Remove"), label, `section${index}:remove`, () =>
          saveSections(sections.toSpliced(index, 1)),
        ),
      ),
    ];
  };

  const editReadOnly = () =>
    openForm({
      title: gettext("Read-only"),
      fields: [
        {
          name: "whole",
          kind: "check",
          label: gettext("Nobody can add, change or delete in the admin"),
          value: views.read_only,
        },
        {
          name: "names",
          kind: "checks",
          label: gettext("Only shown in the form"),
          options: choices,
          value: form.read_only,
        },
      ],
      submit: ({ whole, names }, _, isForced) =>
        save({ read_only: whole, form: { ...form, read_only: names } }, isForced),
    });

  return section(
    gettext("Screens"),
    button(gettext("Add a form section"), () => editSection(sections.length), { "data-key": "add-section" }),
    table(
      [gettext("Part"), gettext("Attributes"), gettext("Actions")],
      [
        listRow("columns", gettext("List columns"), withId),
        listRow("filters", gettext("Filters"), choices),
        listRow("search", gettext("Search"), choices),
        listRow("ordering", gettext("Sort order"), directions),
        [
          gettext("Read-only"),
          views.read_only ? gettext("Everything") : (form.read_only?.join(", ") ?? quiet(gettext("Nothing"))),
          actions(itemButton(gettext("Edit"), gettext("Read-only"), "view:read-only", editReadOnly)),
        ],
        ...sections.map(sectionRow),
      ],
    ),
  );
}

const quiet = (text) => element("span", { className: "quiet" }, text);
const actions = (...buttons) => element("div", { className: "buttons item-actions" }, buttons);

/** Each but the first is a button that moves it one place forward. */
function chips(names, key, reorder) {
  const chip = (name, index) => {
    if (!index) return element("span", { className: "chip" }, name);
    const label = `${gettext("Move forward")}: ${name}`;
    const move = () => reorder(names.toSpliced(index - 1, 2, name, names[index - 1]));
    return button(`‹ ${name}`, move, {
      className: "chip",
      title: label,
      "aria-label": label,
      "data-key": `${key}:${name}`,
    });
  };
  return names.length ? names.map(chip) : quiet(gettext("None"));
}
