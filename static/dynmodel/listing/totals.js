import { byId, element } from "../builder/dom.js";
import { ask, messageOf } from "./ask.js";

/** @typedef {{count: string, sums: {attribute: string, label: string, text: string}[]}} Figures */

let latest = 0;

/** Fills in the exact count, the totals under the table, and the figures of each group. It may be called again. */
export async function loadTotals() {
  const url = document.querySelector("[data-totals]")?.getAttribute("data-totals");
  const note = byId("totals-note");
  if (!url || !note) return;
  const turn = ++latest;
  try {
    const totals = await ask(url);
    if (turn !== latest) return;
    note.textContent = "";
    show(totals);
  } catch (error) {
    if (turn !== latest) return;
    for (const stale of document.querySelectorAll("#result_list .list-total, .list-group :is(td, .figures-note)"))
      stale.remove();
    note.textContent = `${gettext("The totals could not be loaded.")} ${messageOf(error)}`;
  }
}

/** @param {{all: Figures, groups: Record<string, Figures>}} totals */
function show({ all, groups }) {
  for (const each of document.querySelectorAll("[data-list-count]")) each.textContent = all.count;
  const table = byId("result_list");
  if (!(table instanceof HTMLTableElement)) return;
  const columns = [...table.rows[0].cells].map((cell) => cell.dataset.column);
  for (const row of table.querySelectorAll("tr.list-group")) {
    const key = row.getAttribute("data-group") ?? "";
    if (Object.hasOwn(groups, key)) fillRow(row, groups[key], columns);
  }
  table.querySelector(".list-total")?.remove();
  if (!all.sums.length) return;
  const row = element("tr", { className: "list-total" }, element("th", { scope: "row" }, gettext("Total")));
  fillRow(row, all, columns);
  table.createTFoot().append(row);
}

/**
 * Puts each sum under its column. One that has no column, or is in the first, stands in the heading.
 * @param {Element} row
 * @param {Figures} figures
 * @param {(string | undefined)[]} columns
 */
function fillRow(row, { count, sums }, columns) {
  const heading = row.querySelector("th");
  if (!heading) return;
  const named = columns.findIndex(Boolean);
  const placed = new Map(sums.map((sum) => [columns.indexOf(sum.attribute, named + 1), sum]));
  placed.delete(-1);
  const others = sums.filter((sum) => ![...placed.values()].includes(sum)).map((sum) => `${sum.label}: ${sum.text}`);
  heading.colSpan = Math.min(columns.length, ...placed.keys());
  heading.querySelector(".figures-note")?.remove();
  heading.append(element("span", { className: "figures-note" }, ` ${[count, ...others].join(" · ")}`));
  const cells = columns.map((_, at) => element("td", { className: "number" }, placed.get(at)?.text));
  row.replaceChildren(heading, ...cells.slice(heading.colSpan));
}
