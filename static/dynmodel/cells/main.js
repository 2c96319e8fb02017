// Makes an entity's list a sheet: the keys and clicks on its cells, and other people's changes as they come.

import { watchRecords } from "../live-records.js";
import { Bar } from "./bar.js";
import { Clipboard } from "./clipboard.js";
import { Cursor } from "./cursor.js";
import { Editor } from "./editor.js";
import { Saver } from "./saving.js";
import { Server } from "./server.js";
import { Sheet } from "./sheet.js";

/** @import {Draft, Place} from "./sheet.js" */

/** @type {Record<string, [number, number]>} Down and right. */
const MOVES = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, document.dir === "rtl" ? 1 : -1],
  ArrowRight: [0, document.dir === "rtl" ? -1 : 1],
  PageUp: [-15, 0],
  PageDown: [15, 0],
  Home: [0, -1e6],
  End: [0, 1e6],
};

/** @type {import("./server.js").Settings} */
const settings = JSON.parse(document.getElementById("cell-settings")?.textContent ?? "");
const sheet = new Sheet(settings);
const cursor = new Cursor(sheet);
const saver = new Saver(sheet, new Server(settings));
const clipboard = new Clipboard(cursor, saver, settings.maxRows);
const bar = new Bar(saver, cursor, settings.mayAdd ? addRow : null);
/** @type {Editor | null} */
let editor = null;
/** After Escape, Tab goes to the links and on out of the table, as on any page. */
let isTabReleased = false;

function addRow() {
  if (sheet.addColumns(settings.needed)) saver.refresh().catch(() => {});
  const row = sheet.rows.find((each) => each.id === null && !each.drafts.size) ?? sheet.addRow();
  cursor.goTo({ row, column: sheet.columns.find((column) => column.editable) ?? sheet.columns[0] });
  saver.say("");
}

/**
 * @param {Place} place
 * @param {string | null} typed
 */
function open(place, typed) {
  const { row, column } = place;
  if (!row.takes(column) && !row.drafts.has(column.uid)) {
    if (row.data.locked) saver.say(gettext("This record is locked."));
    else if (sheet.columns.some((each) => each.editable)) saver.say(gettext("This cell cannot be changed."));
    return;
  }
  cursor.goTo(place);
  editor = new Editor(place, typed, (draft, key) => close(place, draft, key));
  if (column.type === "datetime") editor.explain(settings.zone);
}

/**
 * @param {Place} place
 * @param {Draft | null} draft
 * @param {KeyboardEvent} [event] The key that has closed the editor.
 */
function close(place, draft, event) {
  const { row } = place;
  const key = event?.key ?? "";
  editor = null;
  const isTyping = row.id === null && key !== "Enter" && (row.batch?.state ?? "typing") === "typing";
  if (draft) saver.edit([[place, draft]], { isTyping });
  else if (key === "Enter" && row.batch?.state === "typing") saver.saveRow(row);
  if (key === "Tab") cursor.step(event?.shiftKey ? -1 : 1);
  else if (key === "Enter") cursor.move(event?.shiftKey ? -1 : 1);
  else if (key in MOVES) cursor.move(...MOVES[key]);
}

/**
 * Returns whether the key has done something.
 * @param {KeyboardEvent} event
 * @param {Place} place
 * @param {HTMLElement} cell
 */
function onKey(event, place, cell) {
  const { key, shiftKey } = event;
  const { row, column } = place;
  const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey;
  if (key === "Tab") return !isTabReleased && cursor.step(shiftKey ? -1 : 1);
  if (key !== "Shift") isTabReleased = key === "Escape";
  if (key in MOVES && !event.altKey) {
    const [down, right] = MOVES[key].map((by) => (isCommand ? by * 1e6 : by));
    cursor.move(down, right, shiftKey);
  } else if (key === "Escape") {
    if (row.drafts.has(column.uid)) saver.edit([[place, null]], { isTyping: row.batch?.state === "typing" });
    else if (row.id === null && !row.drafts.size) saver.discard([row]);
    else cursor.goTo(place);
  } else if (key === "Enter" && (event.altKey || isCommand || (!row.takes(column) && cell.querySelector("a")))) {
    (cell.querySelector("a") ?? row.line.querySelector("a"))?.click();
  } else if (key === "Enter" && cell.querySelector("button")) cell.querySelector("button")?.focus();
  else if (key === "Enter" && row.batch?.state === "typing") saver.saveRow(row);
  else if (key === "Enter" || key === "F2") open(place, null);
  else if (key === "Delete" || key === "Backspace") {
    if (
      cursor
        .block()
        .flat()
        .some((each) => each.row.takes(each.column))
    )
      clipboard.clear();
  } else if (key === " " && shiftKey) row.line.querySelector("input")?.click();
  else if (key === " " && column.type === "boolean" && row.takes(column)) {
    const [{ text, seen }, [yes, no]] = [row.shown(column), column.choices ?? []];
    saver.edit([[place, { text: text === yes.name ? no.name : yes.name, seen }]], { isTyping: row.id === null });
  } else if (key === " ") open(place, null);
  else if ([...key].length === 1 && !isCommand) open(place, key);
  else {
    // The rest of an accented or composed character goes straight to the editor.
    if (key === "Dead" || key === "Process") open(place, "");
    return false;
  }
  return true;
}

sheet.table.addEventListener("keydown", (event) => {
  const [place, cell] = [sheet.placeOf(event.target), event.target];
  if (!place || !(cell instanceof HTMLElement)) return;
  if (cell instanceof HTMLTableCellElement) {
    if (onKey(event, place, cell)) event.preventDefault();
  } else if (event.key === "Escape") cursor.goTo(place);
});

sheet.table.addEventListener("mousedown", (event) => {
  const place = sheet.placeOf(event.target);
  if (!place || event.button || (event.target instanceof Element && event.target.closest("a, button"))) return;
  const wasActive = document.activeElement === place.row.cells.get(place.column.uid);
  event.preventDefault();
  getSelection()?.removeAllRanges();
  isTabReleased = false;
  // A second click opens the editor, which also serves a touch screen.
  if (wasActive && !event.shiftKey) open(place, null);
  else cursor.goTo(place, event.shiftKey);
});

sheet.table.addEventListener("mouseover", (event) => {
  const place = event.buttons === 1 && !editor && document.activeElement === cursor.cell && sheet.placeOf(event.target);
  if (place && place !== cursor.place) cursor.goTo(place, true);
});

sheet.table.addEventListener("click", ({ target }) => {
  const place = sheet.placeOf(target);
  if (!place || !(target instanceof HTMLButtonElement) || !target.matches(".cell-choice")) return;
  cursor.goTo(place);
  bar.choose([place], target.value === "mine");
});

document.addEventListener("keydown", (event) => {
  const [key, { target }] = [event.key?.toLowerCase(), event];
  const isInText = target instanceof Element && target.matches("input:not([type=checkbox]), textarea");
  if (isInText || event.altKey || !(event.ctrlKey || event.metaKey) || (key !== "z" && key !== "y")) return;
  event.preventDefault();
  const batch = cursor.place?.row.batch;
  const isRedo = key === "y" || event.shiftKey;
  if (isRedo || !batch || batch.state === "due" || batch.state === "sent") saver.undo(isRedo);
  else saver.discard(saver.unsaved.filter((row) => row.batch === batch));
});

document.addEventListener("copy", (event) => {
  if (document.activeElement !== cursor.cell) return;
  event.preventDefault();
  event.clipboardData?.setData("text/plain", clipboard.copy());
});

document.addEventListener("paste", (event) => {
  if (document.activeElement !== cursor.cell || !sheet.columns.some((column) => column.editable)) return;
  event.preventDefault();
  clipboard.paste(event.clipboardData?.getData("text/plain") ?? "");
});

addEventListener("beforeunload", (event) => {
  if (saver.unsaved.length || editor?.isTouched) event.preventDefault();
});

const watch = watchRecords(settings.live, {
  onChange: () => saver.refresh(),
  shown: () => sheet.ids(),
  onRefusal(message) {
    saver.outdated = message;
    bar.draw();
  },
});
saver.addEventListener("change", () => cursor.stayInTable());
saver.addEventListener("records", () => {
  watch.resume();
  document.dispatchEvent(new Event("dynmodel:list-changed"));
});
// As after signing in again in another tab.
addEventListener("focus", () => saver.trouble && saver.flush());
