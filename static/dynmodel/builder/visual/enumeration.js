import { element, format, table } from "../dom.js";
import { isKept } from "../marks.js";
import { button } from "../notices.js";
import { openForm } from "./dialog.js";
import {
  addressOf,
  followingName,
  humanise,
  labelOf,
  namingFields,
  ownLabel,
  suggestingName,
  valuesFrom,
  withText,
} from "./naming.js";
import { itemActions, markBadge, section } from "./parts.js";

/** A rename sets the label too, and without one it leaves that alone. */
const newLabel = (old, { name }, changed) =>
  "label" in changed ? withText(old.label, changed.label) || humanise(name) : null;

export function addEnumeration(edit, onAdded) {
  openForm({
    title: gettext("Add an enumeration"),
    fields: [
      ...namingFields(null),
      { name: "values", kind: "lines", label: gettext("Values"), required: true, help: gettext("One on each line.") },
    ],
    onInput: suggestingName({ isType: true }),
    submit: async (values, _, isForced) => {
      const { name: enumeration } = values;
      await edit(
        [
          { action: "create_enumeration", enumeration, values: await valuesFrom(values.values) },
          ownLabel(values) && { action: "rename_enumeration", enumeration, new_name: enumeration, label: values.label },
        ],
        isForced,
      );
      onAdded(enumeration);
    },
  });
}

export function editEnumeration(edit, old) {
  openForm({
    title: old.name,
    fields: namingFields(old),
    onInput: followingName(old),
    submit: (values, changed, isForced) =>
      edit(
        [
          {
            action: "rename_enumeration",
            enumeration: old.name,
            new_name: values.name,
            label: newLabel(old, values, changed),
          },
        ],
        isForced,
      ),
  });
}

export function enumerationPage(edit, document, { name: enumeration, values: all }) {
  const values = all.filter(isKept);

  const editValue = (old) =>
    openForm({
      title: old ? `${enumeration}.${old.name}` : format(gettext("Add a value to %(enumeration)s"), { enumeration }),
      fields: [
        ...namingFields(old),
        {
          name: "replaces",
          kind: "lines",
          label: gettext("Texts that become this value"),
          value: old?.replaces,
          help: gettext("One on each line. For converting an attribute to this list."),
        },
      ],
      onInput: old ? followingName(old) : suggestingName(),
      submit: (given, changed, isForced) =>
        edit(
          [
            old
              ? {
                  action: "rename_enum_value",
                  enumeration,
                  value: addressOf(old),
                  new_name: given.name,
                  label: newLabel(old, given, changed),
                }
              : { action: "add_enum_value", enumeration, value: given.name, label: ownLabel(given) },
            changed.replaces && {
              action: "set_replaces",
              enumeration,
              value: addressOf({ ...old, name: given.name }),
              replaces: given.replaces,
            },
          ],
          isForced,
        ),
    });

  const removeValue = (old) =>
    openForm({
      title: format(gettext("Remove %(name)s?"), old),
      action: gettext("Remove"),
      fields: [
        {
          name: "heir",
          kind: "choice",
          label: gettext("Records that have it"),
          wide: true,
          options: [
            ["", gettext("Become empty")],
            ...values
              .filter((each) => each !== old)
              .map((each) => [addressOf(each), format(gettext("Become %(label)s"), { label: labelOf(each) })]),
          ],
        },
      ],
      submit: ({ heir }, _, isForced) =>
        edit([{ action: "remove_enum_value", enumeration, value: addressOf(old), merge_into: heir || null }], isForced),
    });

  const row = (value) => [
    [element("strong", { className: value.mark ?? "" }, labelOf(value)), " ", markBadge(value)],
    element("code", {}, value.name),
    isKept(value) &&
      itemActions({
        edit,
        siblings: values.map(addressOf),
        address: addressOf(value),
        name: value.name,
        key: value.uid,
        parts: "values",
        owner: enumeration,
        onEdit: () => editValue(value),
        onRemove: () => removeValue(value),
      }),
  ];
  return section(
    gettext("Values"),
    button(gettext("Add a value"), () => editValue(null), { "data-key": "add-value" }),
    table([gettext("Label"), gettext("Name"), gettext("Actions")], all.map(row)),
  );
}
