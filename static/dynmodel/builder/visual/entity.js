import { element, table } from "../dom.js";
import { isKept } from "../marks.js";
import { button } from "../notices.js";
import { addAttribute, editAttribute, typeNames } from "./attribute-form.js";
import { automationsSection } from "./automations.js";
import { fillSection } from "./entity-fill.js";
import { editLock, editRule, editUnique, withoutUnique } from "./entity-forms.js";
import { actionNames, conditionsOf, editGroup, groupsOf, withGroup } from "./grants.js";
import { addressOf, labelOf, textOf } from "./naming.js";
import { itemActions, markBadge, none, remove, section } from "./parts.js";
import { recordViewsSection } from "./record-views.js";
import { viewsSection } from "./views.js";

const code = (text) => element("code", {}, text);
const below = (...content) => element("div", { className: "quiet" }, content);

/** `shown` is the entity with its marks and its removed attributes. */
export function entityPage(edit, document, shown, published) {
  const entity = { ...shown, attributes: shown.attributes.filter(isKept) };
  return [
    attributesSection(edit, document, entity, shown.attributes),
    fillSection(edit, published, entity),
    rulesSection(edit, entity),
    automationsSection({ edit, entities: document.entities, entity }),
    viewsSection(edit, entity),
    recordViewsSection(edit, entity),
    accessSection(edit, entity),
  ];
}

function attributesSection(edit, document, entity, all) {
  const row = (attribute) => [
    [
      element("strong", { className: attribute.mark ?? "" }, labelOf(attribute)),
      " ",
      markBadge(attribute),
      below(code(attribute.name)),
    ],
    describe(attribute),
    isKept(attribute) &&
      itemActions({
        edit,
        siblings: entity.attributes.map(addressOf),
        address: addressOf(attribute),
        name: attribute.name,
        key: attribute.uid,
        parts: "attributes",
        owner: entity.name,
        onEdit: () => editAttribute(edit, document, entity, attribute),
        onRemove: () =>
          remove(edit, attribute.name, {
            action: "remove_attribute",
            entity: entity.name,
            attribute: addressOf(attribute),
          }),
      }),
  ];
  return section(
    gettext("Attributes"),
    button(gettext("Add an attribute"), () => addAttribute(edit, document, entity), { "data-key": "add-attribute" }),
    all.length
      ? table([gettext("Attribute"), gettext("Type"), gettext("Actions")], all.map(row))
      : none(gettext("It has only an id so far.")),
  );
}

function describe(attribute) {
  const { type, to, enumeration, required, unique, formula, on_save, permissions } = attribute;
  const facts = [
    attribute.unit,
    attribute.accept && gettext("images only"),
    required && gettext("required"),
    unique && gettext("unique"),
    on_save && gettext("set on every save"),
    permissions && gettext("limited access"),
  ];
  return [
    typeNames()[type],
    (to || enumeration) && `: ${to ?? enumeration}`,
    below(facts.filter(Boolean).join(", "), (formula || on_save) && code(` = ${formula ?? on_save}`)),
  ];
}

function rulesSection(edit, entity) {
  const { rules = [], unique = [] } = entity;
  const ruleRow = (rule) => [
    rule.name,
    [code(rule.check), below(textOf(rule.message))],
    itemActions({
      edit,
      siblings: rules.map(({ name }) => name),
      name: rule.name,
      key: `rule-${rule.name}`,
      parts: "rules",
      owner: entity.name,
      onEdit: () => editRule(edit, entity, rule),
      onRemove: () => edit([{ action: "remove_rule", entity: entity.name, rule: rule.name }]),
    }),
  ];
  const uniqueRow = (each, index) => [
    gettext("Unique together"),
    [each.attributes.join(", "), each.where && below(code(each.where))],
    itemActions({
      name: each.attributes.join(", "),
      key: `unique-${index}`,
      onEdit: () => editUnique(edit, entity, each),
      onRemove: () => edit(withoutUnique(entity, each)),
    }),
  ];
  const lockRow = (condition) => [
    gettext("Locked where"),
    code(condition),
    itemActions({
      name: gettext("Lock"),
      key: "lock",
      onEdit: () => editLock(edit, entity),
      onRemove: () => edit([{ action: "update_entity", entity: entity.name, clear: ["locked"] }]),
    }),
  ];
  const rows = [...rules.map(ruleRow), ...unique.map(uniqueRow), ...(entity.locked ? [lockRow(entity.locked)] : [])];
  return section(
    gettext("Rules"),
    [
      button(gettext("Add a rule"), () => editRule(edit, entity), { "data-key": "add-rule" }),
      button(gettext("Add a unique set"), () => editUnique(edit, entity), { "data-key": "add-unique" }),
      !entity.locked && button(gettext("Add a lock"), () => editLock(edit, entity), { "data-key": "lock:add" }),
    ],
    rows.length
      ? table([gettext("Rule"), gettext("Condition"), gettext("Actions")], rows)
      : none(gettext("None yet. A rule is a condition that each record must meet.")),
  );
}

function accessSection(edit, entity) {
  const allowed = (conditions) => {
    const byCondition = Map.groupBy(conditions.keys(), (action) => conditions.get(action));
    return [...byCondition].map(([where, actions]) =>
      element("div", {}, actions.map((action) => actionNames()[action]).join(", "), where && below(code(where))),
    );
  };
  const row = (group) => [
    group,
    allowed(conditionsOf(entity, group)),
    itemActions({
      name: group,
      key: `group-${group}`,
      onEdit: () => editGroup(edit, entity, group),
      onRemove: () => edit([withGroup(entity, group, group, new Map())]),
    }),
  ];
  const rows = groupsOf(entity).map(row);
  return section(
    gettext("Permissions"),
    button(gettext("Add a group"), () => editGroup(edit, entity), { "data-key": "add-group" }),
    rows.length
      ? table([gettext("Group"), gettext("May"), gettext("Actions")], rows)
      : none(gettext("Only superusers have access.")),
  );
}
