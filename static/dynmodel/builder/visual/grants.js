// An entity's permissions by group, and the form for one group's grants.

import { config } from "../config.js";
import { format } from "../dom.js";
import { openForm } from "./dialog.js";

/**
 * @typedef {string | {group: string, where: string}} Grant
 * @typedef {{name: string, permissions?: Record<string, Grant[]>}} Entity
 * @typedef {(operations: object[], isForced?: boolean) => Promise<unknown>} Edit
 */

/** @returns {Record<string, string>} */
export const actionNames = () => ({
  view: gettext("View"),
  add: gettext("Add"),
  change: gettext("Change"),
  delete: gettext("Delete"),
});

/** @param {Grant} grant */
const groupOf = (grant) => (typeof grant === "string" ? grant : grant.group);

/** @param {Entity} entity */
export const groupsOf = ({ permissions = {} }) => [...new Set(Object.values(permissions).flat().map(groupOf))];

/**
 * @param {Entity} entity
 * @param {string | undefined} group
 * @param {string} action
 */
const grantsOf = (entity, group, action) =>
  (entity.permissions?.[action] ?? []).filter((each) => groupOf(each) === group);

/**
 * The one condition that the grants add up to. It is empty for all records.
 * @param {Grant[]} grants
 */
function conditionOf(grants) {
  const wheres = grants.map((each) => (typeof each === "string" ? "" : each.where));
  if (wheres.includes("")) return "";
  return wheres.length === 1 ? wheres[0] : wheres.map((each) => `(${each})`).join(" or ");
}

/**
 * By each action that the group may do, its condition.
 * @param {Entity} entity
 * @param {string | undefined} group
 */
export function conditionsOf(entity, group) {
  const granted = Object.keys(actionNames()).filter((action) => grantsOf(entity, group, action).length);
  return new Map(granted.map((action) => [action, conditionOf(grantsOf(entity, group, action))]));
}

/**
 * The operation that puts `group` in place of `old`, for just the actions in `conditions`. What `group` has under its
 * own name stays, and so does the spelling of each condition that is not changed.
 * @param {Entity} entity
 * @param {string | undefined} old
 * @param {string} group
 * @param {Map<string, string>} conditions
 */
export function withGroup(entity, old, group, conditions) {
  /** @param {string} where */
  const grant = (where) => (where ? { group, where } : group);
  const lists = Object.keys(actionNames()).map((action) => {
    const all = entity.permissions?.[action] ?? [];
    const own = grantsOf(entity, old, action);
    const where = conditions.get(action);
    const others = all.filter((each) => groupOf(each) !== old);
    const existing = group === old ? [] : grantsOf(entity, group, action);
    if (where === undefined || (existing.length && conditionOf(existing) === where)) return [action, others];
    if (existing.length) {
      const text = gettext("%(group)s already has “%(action)s” under another condition. Edit that group instead.");
      throw new Error(format(text, { group, action: actionNames()[action] }));
    }
    const isSame = own.length && conditionOf(own) === where;
    const grants = isSame ? own.map((each) => grant(conditionOf([each]))) : [grant(where)];
    return [action, others.toSpliced(own.length ? all.indexOf(own[0]) : all.length, 0, ...grants)];
  });
  return { action: "set_permissions", entity: entity.name, permissions: Object.fromEntries(lists) };
}

/**
 * @param {Edit} edit
 * @param {Entity} entity
 * @param {string} [old]
 */
export function editGroup(edit, entity, old) {
  const conditions = old ? conditionsOf(entity, old) : new Map([["view", ""]]);
  const labels = {
    view: gettext("View only records where"),
    add: gettext("Add only records where"),
    change: gettext("Change only records where"),
    delete: gettext("Delete only records where"),
  };
  const fields = [
    {
      name: "group",
      label: gettext("Group"),
      value: old,
      required: true,
      suggest: () => config.groups,
      wide: true,
      help: gettext("A new one is created when you publish."),
    },
    {
      name: "actions",
      kind: "checks",
      label: gettext("Its members may"),
      options: Object.entries(actionNames()),
      value: [...conditions.keys()],
      help: gettext("Whoever may change a record may view it."),
    },
    ...Object.entries(labels).map(([action, label]) => ({
      name: `where_${action}`,
      label,
      value: conditions.get(action),
      code: true,
      wide: true,
      help: gettext("Empty for all records. For example: owner = user()"),
      shown: (/** @type {{actions: string[]}} */ { actions }) => actions.includes(action),
    })),
  ];
  /**
   * @param {Record<string, string> & {actions: string[]}} values
   * @param {Record<string, unknown>} changed
   * @param {boolean} isForced
   */
  const submit = (values, changed, isForced) => {
    if (!values.actions.length && !old) throw new Error(gettext("Tick at least one thing that the group may do."));
    /** @param {string} action */
    const whereOf = (action) =>
      `where_${action}` in changed ? values[`where_${action}`].trim() : (conditions.get(action) ?? "");
    const wanted = new Map(values.actions.map((action) => [action, whereOf(action)]));
    return edit([withGroup(entity, old, values.group.trim(), wanted)], isForced);
  };
  openForm(/** @type {never} */ ({ title: format(gettext("Access to %(name)s"), entity), fields, submit }));
}
