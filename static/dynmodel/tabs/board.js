// A card moves at once, and the server then confirms that or refuses it. Either way the board is drawn again.

import { chooseColumn } from "./column-menu.js";
import { keepCounting } from "./counts.js";
import { enableDragging } from "./dragging.js";
import { find, findAll, Pane, request } from "./pane.js";

/** @typedef {{done: boolean, message: string, change_set?: string | null, isUnknown?: boolean}} Outcome */

const pane = new Pane();
const notice = find(document, "#board-notice");
const undoButton = find(notice, "[data-undo]");
const closeButton = find(notice, "[data-dismiss]");
/** @type {Map<string, string>} How many cards to show, by the key of each column that has been made longer. */
const limits = new Map();
/** The last card that was moved. It stays in sight, even if its place is far down its new column. */
let moved = "";
/** @type {string | null} The change set of the move that Undo takes back. */
let undoable = null;

/**
 * @param {"status" | "alert" | null} kind
 * @param {string} text
 * @param {string | null} changeSet
 */
function say(kind, text = "", changeSet = null) {
  const hadFocus = notice.contains(document.activeElement);
  for (const line of findAll(notice, "[role]")) line.textContent = line.role === kind ? text : "";
  if (kind) notice.dataset.kind = kind;
  else delete notice.dataset.kind;
  undoable = changeSet;
  undoButton.hidden = !changeSet;
  closeButton.hidden = !kind;
  if (hadFocus) pane.focus(`card ${moved}`) ?? pane.focus("board");
}

function refresh() {
  const shown = [...limits].map(([key, limit]) => ["_shown", `${limit}:${key}`]);
  pane.parameters = new URLSearchParams([...shown, ["_including", moved]]);
  return pane.refresh();
}

/**
 * @param {string} url
 * @param {Record<string, string>} values
 * @returns {Promise<Outcome>}
 */
async function send(url, values) {
  const headers = { "X-CSRFToken": pane.data.csrfToken ?? "" };
  try {
    return await (await request(url, { method: "POST", headers, body: new URLSearchParams(values) })).json();
  } catch (error) {
    return { done: false, message: error instanceof Error ? error.message : "", isUnknown: true };
  }
}

/**
 * @param {HTMLElement} card
 * @param {Element | null} list
 * @param {Node | null} next
 */
function put(card, list, next) {
  const focused = card.contains(document.activeElement) ? document.activeElement : null;
  list?.insertBefore(card, next?.parentNode === list ? next : null);
  if (focused instanceof HTMLElement) focused.focus();
}

/**
 * @param {HTMLElement} card
 * @param {HTMLElement} column
 */
async function move(card, column) {
  const release = pane.hold();
  const [home, next, list] = [card.parentElement, card.nextSibling, find(column, "ul")];
  const { record = "", source = "" } = card.dataset;
  const target = column.dataset.column ?? "";
  moved = record;
  say(null);
  card.ariaBusy = "true";
  put(card, list, list.firstChild);
  const outcome = await send(pane.data.moveUrl ?? "", { record, source, target, basis: pane.data.basis ?? "" });
  card.ariaBusy = null;
  if (outcome.done) {
    card.dataset.source = target;
    say("status", outcome.message, outcome.change_set ?? null);
  } else {
    put(card, home, next);
    const text = outcome.isUnknown
      ? gettext("The move of “%(name)s” was not confirmed.")
      : gettext("“%(name)s” was not moved.");
    say("alert", `${interpolate(text, { name: nameOf(card) }, true)} ${outcome.message}`);
  }
  moved = record;
  release();
  await refresh();
  pane.element.querySelector(`[data-record="${moved}"]`)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

async function undo() {
  const changeSet = undoable;
  if (!changeSet) return;
  undoable = null;
  const outcome = await send(pane.data.undoUrl ?? "", { change_set: changeSet });
  say(outcome.done ? "status" : "alert", outcome.message, outcome.isUnknown ? changeSet : null);
  await refresh();
}

/** @param {HTMLElement} card */
function nameOf(card) {
  return find(card, "a").textContent ?? "";
}

/** @param {HTMLElement} card */
async function askWhereTo(card) {
  const release = pane.hold();
  const others = findAll(pane.element, "[data-takes-cards]").filter((each) => !each.contains(card));
  const column = await chooseColumn(nameOf(card), others);
  if (column) move(card, column);
  release();
}

/**
 * @param {HTMLElement} column
 * @param {string} limit
 */
async function showMore(column, limit) {
  const [key, shown] = [column.dataset.column ?? "", findAll(column, ".board-card").length];
  limits.set(key, limit);
  await refresh();
  findAll(pane.element, `[data-column="${CSS.escape(key)}"] .board-card > a`)[shown]?.focus();
}

pane.element.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  const [card, column] = [target.closest(".board-card:not([aria-busy])"), target.closest("[data-column]")];
  if (target.matches(".board-grip") && card instanceof HTMLElement) askWhereTo(card);
  if (target.dataset.more && column instanceof HTMLElement) showMore(column, target.dataset.more);
});
addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement;
  if ((event.ctrlKey || event.metaKey) && event.key === "z" && !isTyping) undo();
});
undoButton.addEventListener("click", undo);
closeButton.addEventListener("click", () => say(null));
enableDragging(pane, move);
keepCounting(pane);
pane.followChanges();
