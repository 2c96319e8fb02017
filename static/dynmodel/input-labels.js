// Names the inputs that Django leaves without a label: the halves of a date and time, the cells of an inline's table,
// and what Select2 puts in a picker's place.

/**
 * @param {Element} control
 * @returns {string} The heading of its column, or the label of its row.
 */
function labelOf(control) {
  const cell = control.closest("td");
  const heading = cell
    ? cell.closest("table")?.tHead?.rows[0]?.cells[cell.cellIndex]
    : control.closest(".form-row")?.querySelector(".flex-container > :is(label, legend)");
  return heading?.textContent?.trim().replace(/:$/, "") ?? "";
}

/** @param {Element} form */
function nameInputs(form) {
  const unnamed = ".tabular td :is(input, select, textarea), .datetime input, .select2 :is([role], input)";
  for (const control of form.querySelectorAll(`:is(${unnamed}):not([aria-label], [type=hidden], [type=radio])`)) {
    const label = labelOf(control);
    if (!label || control.closest("label") || control.matches("[role=presentation]")) continue;
    const half = control.closest(".datetime") && control.previousSibling?.textContent?.trim().replace(/:$/, "");
    control.removeAttribute("aria-labelledby");
    control.setAttribute("aria-label", half ? `${label}, ${half}` : label);
  }
  // Select2 puts its button for clearing straight into this list.
  for (const list of form.querySelectorAll("ul.select2-selection__rendered")) list.setAttribute("role", "presentation");
}

for (const form of document.querySelectorAll("#content-main form")) {
  nameInputs(form);
  // Pickers and new inline rows arrive later.
  new MutationObserver(() => nameInputs(form)).observe(form, { childList: true, subtree: true });
}
