// Dragging a card with a mouse, a pen or a finger. HTML's own drag and drop does not work on most touch screens.

import { find } from "./pane.js";

/** A press that moves less than this is a click. */
const SLACK = 6;
/** Within this distance of the board's side, it scrolls. */
const EDGE = 48;
const SCROLL_STEP = 10;

/**
 * @param {import("./pane.js").Pane} pane
 * @param {(card: HTMLElement, column: HTMLElement) => void} drop
 */
export function enableDragging(pane, drop) {
  pane.element.addEventListener("pointerdown", (press) => {
    if (!(press.target instanceof Element) || press.button !== 0 || !press.isPrimary) return;
    const card = press.target.closest("[data-movable]:not([aria-busy])");
    const mayDrag = press.pointerType === "mouse" || press.target.closest(".board-grip");
    if (card instanceof HTMLElement && mayDrag) follow(pane, card, press, drop);
  });
}

/**
 * @param {import("./pane.js").Pane} pane
 * @param {HTMLElement} card
 * @param {PointerEvent} press
 * @param {(card: HTMLElement, column: HTMLElement) => void} drop
 */
function follow(pane, card, press, drop) {
  const [release, ended, board] = [pane.hold(), new AbortController(), find(pane.element, ".board")];
  const [start, options] = [card.getBoundingClientRect(), { signal: ended.signal }];
  let pointer = press;
  /** @type {HTMLElement | null} */
  let ghost = null;
  /** @type {HTMLElement | null} */
  let target = null;

  function aim() {
    const under = document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest("[data-takes-cards]");
    target?.classList.remove("is-target");
    target = under instanceof HTMLElement && !under.contains(card) ? under : null;
    target?.classList.add("is-target");
  }

  function scroll() {
    if (ended.signal.aborted) return;
    const { left, right } = board.getBoundingClientRect();
    board.scrollLeft += SCROLL_STEP * (Number(pointer.clientX > right - EDGE) - Number(pointer.clientX < left + EDGE));
    aim();
    requestAnimationFrame(scroll);
  }

  function lift() {
    const copy = /** @type {HTMLElement} */ (card.cloneNode(true));
    copy.classList.add("is-ghost");
    copy.style.width = `${start.width}px`;
    copy.inert = true;
    card.classList.add("is-dragged");
    requestAnimationFrame(scroll);
    return document.body.appendChild(copy);
  }

  /** @param {PointerEvent} event */
  function move(event) {
    if (event.pointerId !== press.pointerId) return;
    pointer = event;
    const [x, y] = [event.clientX - press.clientX, event.clientY - press.clientY];
    if (!ghost && Math.hypot(x, y) < SLACK) return;
    ghost ??= lift();
    ghost.style.translate = `${start.left + x}px ${start.top + y}px`;
    aim();
  }

  /** @param {boolean} drops */
  function end(drops) {
    ended.abort();
    ghost?.remove();
    card.classList.remove("is-dragged");
    target?.classList.remove("is-target");
    if (ghost) swallowClick();
    if (drops && target) drop(card, target);
    release();
  }

  addEventListener("pointermove", move, options);
  addEventListener("pointerup", (event) => event.pointerId === press.pointerId && end(true), options);
  addEventListener("pointercancel", (event) => event.pointerId === press.pointerId && end(false), options);
  addEventListener("contextmenu", () => end(false), options);
  addEventListener("keydown", (event) => event.key === "Escape" && end(false), options);
}

/** The end of a drag is no click on the link or the grip where it began. */
function swallowClick() {
  const over = new AbortController();
  const options = { capture: true, signal: over.signal };
  const swallow = (/** @type {Event} */ event) => {
    event.preventDefault();
    event.stopPropagation();
    over.abort();
  };
  addEventListener("click", swallow, options);
  // Not every drag is followed by a click, and a screen reader's click comes with no press before it.
  addEventListener("pointerup", () => setTimeout(() => over.abort()), options);
  for (const name of ["pointerdown", "keydown"]) addEventListener(name, () => over.abort(), options);
}
