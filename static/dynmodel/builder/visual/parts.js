// The pieces that the pages of an entity and of an enumeration share.

import { element, format } from "../dom.js";
import { markName } from "../marks.js";
import { button } from "../notices.js";
import { openForm } from "./dialog.js";

export const markBadge = ({ mark }) => mark && element("span", { className: `badge ${mark}` }, markName(mark));

export function section(title, action, ...content) {
  return element("section", {}, element("div", { className: "heading" }, element("h4", {}, title), action), content);
}

export const none = (text) => element("p", { className: "quiet" }, text);

/** A button for one of several like things. Its accessible name says which, and `key` lets it keep the focus. */
export function itemButton(text, name, key, action, properties = {}) {
  return button(text, action, { "aria-label": `${text}: ${name}`, "data-key": key, ...properties });
}

/** Edit, up, down and Remove, for the item that is `address` among `siblings`. */
export function itemActions({ edit, siblings, name, address = name, key, parts, owner, onEdit, onRemove }) {
  const index = siblings?.indexOf(address);
  const move = (sign, label, by) => {
    const names = siblings.toSpliced(index, 1).toSpliced(Math.max(index + by, 0), 0, address);
    const action = () => edit([{ action: "reorder", parts, owner, names }]);
    const disabled = siblings[index + by] === undefined;
    return button(sign, action, {
      "aria-label": `${label}: ${name}`,
      title: label,
      "data-key": `${key}:${by}`,
      disabled,
    });
  };
  return element(
    "div",
    { className: "buttons item-actions" },
    itemButton(gettext("Edit"), name, `${key}:edit`, onEdit),
    siblings && [move("↑", gettext("Move up"), -1), move("↓", gettext("Move down"), 1)],
    itemButton(gettext("Remove"), name, `${key}:remove`, onRemove),
  );
}

/** Removes at once, since Undo is at hand. It asks only if that would break something else. */
export async function remove(edit, name, operation) {
  try {
    await edit([operation]);
  } catch (error) {
    if (!error.problems) throw error;
    openForm({
      title: format(gettext("Remove %(name)s?"), { name }),
      text: `${gettext("Something else still needs it:")} ${error.problems.join(" ")}`,
      action: gettext("Remove anyway"),
      submit: () => edit([operation], true),
    });
  }
}
