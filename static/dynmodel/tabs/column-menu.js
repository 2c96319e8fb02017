// Choosing a card's new column from a list, which serves the keyboard, a screen reader and a tap alike.

import { find, findAll } from "./pane.js";

const dialog = /** @type {HTMLDialogElement} */ (find(document, "#board-menu"));

dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const buttons = findAll(dialog, "button");
  const at = buttons.findIndex((each) => each.matches(":focus"));
  buttons.at((at + step) % buttons.length)?.focus();
});

/**
 * @param {string} name The card's.
 * @param {HTMLElement[]} columns
 * @returns {Promise<HTMLElement | undefined>} Nothing if the user cancels.
 */
export function chooseColumn(name, columns) {
  const buttons = columns.map(({ dataset }) =>
    Object.assign(document.createElement("button"), { value: dataset.column, textContent: dataset.label }),
  );
  find(dialog, "h2").textContent = interpolate(gettext("Move “%(name)s” to"), { name }, true);
  find(dialog, "[data-choices]").replaceChildren(...buttons);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    const chosen = () => columns.find((each) => each.dataset.column === dialog.returnValue);
    dialog.addEventListener("close", () => resolve(chosen()), { once: true });
  });
}
