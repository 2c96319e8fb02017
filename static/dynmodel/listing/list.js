import { byId } from "../builder/dom.js";
import { FilterForm } from "./filter-form.js";
import { loadTotals } from "./totals.js";

const filter = new FilterForm(byId("list-filter"));
const openers = [...document.querySelectorAll(".list-buttons [aria-controls]")];

/** @param {string | null} id The panel to show in place of any other. */
function showPanel(id) {
  for (const opener of openers) {
    const panel = byId(opener.getAttribute("aria-controls"));
    if (panel) panel.hidden = panel.id !== id;
    opener.ariaExpanded = String(panel?.id === id);
  }
}

for (const opener of openers) {
  const id = opener.getAttribute("aria-controls");
  opener.addEventListener("click", () => {
    const isOpening = opener.ariaExpanded !== "true";
    showPanel(isOpening ? id : null);
    if (isOpening && id === "list-filter") filter.open();
    if (isOpening && id === "list-save") byId("list-view-label")?.focus();
  });
  byId(id)?.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    showPanel(null);
    if (opener instanceof HTMLElement) opener.focus();
  });
}

for (const button of document.querySelectorAll("[data-filter-by]")) {
  button.addEventListener("click", () => {
    showPanel("list-filter");
    filter.open(button.getAttribute("data-filter-by"));
  });
}

for (const button of document.querySelectorAll(".list-columns button")) {
  button.addEventListener("click", () => {
    // The neighbour moves, so that the button keeps the focus.
    const item = button.closest("li");
    if (button.getAttribute("data-move") === "up") item?.after(item.previousElementSibling ?? "");
    else item?.before(item.nextElementSibling ?? "");
  });
}

loadTotals();
document.addEventListener("dynmodel:list-changed", loadTotals);
