// The input over one cell. It stands outside the table, so a row can be drawn again under it.

import { element } from "../builder/dom.js";
import { Suggestions } from "./suggestions.js";

/** @import {Choice, Draft, Place} from "./sheet.js" */

/** @type {Record<string, string>} The browser's own picker for each type that has one. */
const PICKERS = { date: "date", datetime: "datetime-local", time: "time" };
const MIN_WIDTH = 220;

export class Editor {
  /** @type {Suggestions | null} */
  #suggestions = null;
  /** @type {Choice[]} Of a `many`. */
  #picks = [];
  #chips = element("div", { className: "cell-chips" });
  isTouched = false;
  #ending = new AbortController();

  /**
   * @param {Place} place
   * @param {string | null} typed Replaces the cell's text.
   * @param {(draft: Draft | null, key?: KeyboardEvent) => void} onClose Has no draft if nothing was changed.
   */
  constructor(place, typed, onClose) {
    const { row, column } = place;
    const shown = row.shown(column);
    this.place = place;
    this.onClose = onClose;
    // A conflict is about the value from which this edit began, whatever the cell shows by its end.
    this.seen = row.problems.get(column.uid)?.theirs?.seen ?? shown.seen;
    this.written = row.written.get(column.uid);
    const isLong = ["text", "json"].includes(column.type) || shown.text.includes("\n");
    this.input = document.createElement(isLong && column.type !== "many" ? "textarea" : "input");
    Object.assign(this.input, { ariaLabel: column.label, autocomplete: "off" });
    /** @type {HTMLElement} */
    this.box = element("div", { className: "cell-editor" }, this.#chips, this.input);
    if (column.type === "many") this.#picks = [...(shown.picks ?? [])];
    this.input.value = typed ?? (this.#picks.length ? "" : shown.text);
    this.isTouched = typed !== null;
    this.#equip();
    document.body.append(this.box);
    this.#listen();
    this.#position();
    this.input.focus({ preventScroll: true });
    this.input.setSelectionRange(
      this.#suggestions && typed === null ? 0 : this.input.value.length,
      this.input.value.length,
    );
    this.#suggestions?.offer(typed ?? "");
  }

  /** @param {KeyboardEvent} [key] */
  commit(key) {
    // Enter confirms a refused text as it stands. Merely leaving the editor does not.
    this.isTouched ||= key?.key === "Enter" && this.place.row.problems.has(this.place.column.uid);
    this.#close(this.#draft(this.#suggestions?.active), key);
  }

  /** @param {string} text */
  explain(text) {
    this.box.append(element("div", { className: "cell-note" }, text));
  }

  #equip() {
    const { column } = this.place;
    this.#drawChips();
    if (column.choices || column.search) {
      this.#suggestions = new Suggestions(column, this.input, (choice) => this.#pick(choice));
      this.box.append(this.#suggestions.list, this.#suggestions.note);
    } else if (column.type in PICKERS) {
      const picker = Object.assign(document.createElement("input"), { type: PICKERS[column.type], tabIndex: -1 });
      Object.assign(picker, { className: "cell-picker", ariaHidden: "true" });
      picker.addEventListener("input", () => {
        this.input.value = picker.value.replace("T", " ");
        this.isTouched = true;
      });
      const button = element("button", { type: "button", tabIndex: -1 }, gettext("Pick"));
      button.addEventListener("click", () => {
        picker.value =
          this.input.value.match(/^[\d-]{10} \d\d:\d\d|^[\d-]{10}|^\d\d:\d\d/)?.[0].replace(" ", "T") ?? "";
        picker.showPicker();
      });
      this.input.placeholder = { date: "2031-01-30", time: "14:30" }[column.type] ?? "2031-01-30 14:30";
      this.box.append(button, picker);
    } else if (this.input instanceof HTMLTextAreaElement) {
      this.explain(gettext("Shift+Enter starts a new line."));
    }
  }

  #listen() {
    const options = { signal: this.#ending.signal };
    this.box.addEventListener("keydown", (event) => this.#onKey(event), options);
    // A click on the list or on a button leaves the focus in the input.
    this.box.addEventListener("mousedown", (event) => event.target !== this.input && event.preventDefault(), options);
    const onInput = () => {
      this.isTouched = true;
      this.#suggestions?.offer(this.input.value);
    };
    this.input.addEventListener("input", onInput, options);
    // Going to another window, as to look a value up, leaves the editor open.
    /** @param {FocusEvent} event */
    const onBlur = ({ relatedTarget }) => {
      const focused = relatedTarget instanceof Node ? relatedTarget : document.activeElement;
      if (!this.box.contains(focused)) this.commit();
    };
    this.box.addEventListener("focusout", onBlur, options);
    addEventListener("scroll", () => this.#position(), { ...options, capture: true });
    const sizes = new ResizeObserver(() => this.#position());
    for (const each of [document.body, this.place.row.line.closest("table")]) if (each) sizes.observe(each);
    this.#ending.signal.addEventListener("abort", () => sizes.disconnect());
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key } = event;
    const isArea = this.input instanceof HTMLTextAreaElement;
    const isVertical = key === "ArrowDown" || key === "ArrowUp";
    const active = this.#suggestions?.active;
    if (event.isComposing || (key === "Enter" && event.shiftKey && isArea)) return;
    if (key === "Escape") this.#close(null, event);
    else if (key === "Enter" && active && this.place.column.type === "many") this.#pick(active);
    else if (key === "ArrowDown" && event.altKey && this.place.column.type in PICKERS)
      this.box.querySelector("button")?.click();
    else if (isVertical && this.#suggestions) this.#suggestions.move(key === "ArrowDown" ? 1 : -1);
    else if (key === "Enter" || key === "Tab" || (isVertical && !isArea)) this.commit(event);
    else if (key === "Backspace" && !this.input.value && this.#picks.length) this.#setPicks(this.#picks.slice(0, -1));
    else return;
    event.preventDefault();
  }

  /** @param {Choice} choice */
  #pick(choice) {
    if (this.place.column.type !== "many") return this.#close(this.#draft(choice));
    this.#setPicks([...this.#picks.filter(({ key }) => key !== choice.key), choice]);
    this.input.value = "";
    this.#suggestions?.offer("");
  }

  /** @param {Choice[]} picks */
  #setPicks(picks) {
    this.#picks = picks;
    this.isTouched = true;
    this.#drawChips();
  }

  #drawChips() {
    const chips = this.#picks.map((pick) => {
      const ariaLabel = interpolate(gettext("Remove %s"), [pick.name]);
      const chip = element("button", { type: "button", tabIndex: -1, ariaLabel }, `${pick.name} ×`);
      chip.addEventListener("click", () => this.#setPicks(this.#picks.filter((each) => each !== pick)));
      return chip;
    });
    this.#chips.replaceChildren(...chips);
  }

  /**
   * @param {Choice | undefined} choice
   * @returns {Draft | null}
   */
  #draft(choice) {
    if (!this.isTouched && !choice) return null;
    const picks = choice ? [...this.#picks, choice] : this.#picks;
    const rest = choice ? "" : this.input.value;
    const text = [...picks.map(({ name }) => name), rest].filter(Boolean).join("; ");
    // The user's own save may have ended while the editor was open, and is no conflict.
    const written = this.place.row.written.get(this.place.column.uid);
    const seen = written === this.written ? this.seen : written?.seen;
    // A name that was typed and not picked is for the server to find.
    return { text, picks: rest.trim() ? undefined : picks, target: this.place.column.target, seen };
  }

  /**
   * @param {Draft | null} draft
   * @param {KeyboardEvent} [key]
   */
  #close(draft, key) {
    if (this.#ending.signal.aborted) return;
    this.#ending.abort();
    if (this.box.contains(document.activeElement))
      this.place.row.cells.get(this.place.column.uid)?.focus({ preventScroll: true });
    this.box.remove();
    this.onClose(draft, key);
  }

  #position() {
    const cell = this.place.row.cells.get(this.place.column.uid)?.getBoundingClientRect();
    if (!cell) return;
    const room = document.documentElement.clientWidth;
    const width = Math.min(Math.max(cell.width, MIN_WIDTH), room - 8);
    const left = Math.max(4, Math.min(cell.left, room - width - 4));
    Object.assign(this.box.style, { top: `${cell.top + scrollY}px`, left: `${left + scrollX}px`, width: `${width}px` });
  }
}
