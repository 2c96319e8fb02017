// The list's table as rows and columns, with what has been typed into it and is not saved yet.

import { element } from "../builder/dom.js";

/**
 * @typedef {{key: string, name: string}} Choice
 * @typedef {{uid: string, name: string, label: string, type: string, editable: boolean, required?: boolean,
 *   choices?: Choice[], search?: string, target?: string}} Column
 * @typedef {{text: string, picks?: Choice[], seen?: string}} Value
 * @typedef {Value & {target?: string, pasted?: boolean}} Draft
 * @typedef {{message: string, theirs?: Value & {shown: string}}} Problem
 * @typedef {{editable: boolean, locked: boolean, values: Record<string, Value>, html?: string}} RowData
 * @typedef {{version: number, columns: Column[], rows: Record<string, RowData>}} SheetData
 * @typedef {{row: Row, column: Column}} Place
 */

export class Row {
  /** @type {Map<string, HTMLElement>} By column uid, like the other maps. */
  cells = new Map();
  /** @type {Map<string, string>} The stored values as the server has drawn them. */
  markup = new Map();
  /** @type {Map<string, Draft>} */
  drafts = new Map();
  /** @type {Map<string, Problem>} */
  problems = new Map();
  /** @type {import("./saving.js").Batch | null} The drafts of one batch are saved together. */
  batch = null;
  /** @type {Map<string, {seen?: string}>} The fingerprint of what this page has last saved. */
  written = new Map();
  isGone = false;

  /**
   * @param {HTMLTableRowElement} line
   * @param {number | null} id None for a row that is not saved yet.
   * @param {RowData} data
   */
  constructor(line, id, data) {
    this.line = line;
    this.id = id;
    this.data = data;
  }

  /** @param {Column} column */
  takes(column) {
    return column.editable && this.data.editable && !this.isGone;
  }

  /**
   * @param {Column} column
   * @returns {Draft}
   */
  shown(column) {
    return this.drafts.get(column.uid) ?? this.data.values[column.uid] ?? { text: "" };
  }
}

export class Sheet {
  /** @type {Row[]} */
  rows = [];
  /** @type {WeakMap<Element, Place>} */
  #places = new WeakMap();

  /** @param {SheetData} data */
  constructor({ columns, rows }) {
    const found = document.getElementById("result_list");
    this.table = found instanceof HTMLTableElement ? found : emptyTable(columns);
    this.columns = columns;
    this.table.role = "grid";
    this.table.ariaMultiSelectable = "true";
    for (const line of this.table.querySelectorAll("tr")) {
      const data = rows[line.dataset.record ?? ""];
      if (!data) continue;
      const row = new Row(line, Number(line.dataset.record), data);
      for (const [uid, cell] of cellsOf(line, columns)) {
        row.markup.set(uid, cell.innerHTML);
        this.#adopt(row, uid, cell);
      }
      this.rows.push(row);
    }
  }

  /** @param {EventTarget | null} target */
  placeOf(target) {
    const cell = target instanceof Element ? target.closest("td, th") : null;
    return cell ? this.#places.get(cell) : undefined;
  }

  ids() {
    return this.rows.flatMap((row) => row.id ?? []);
  }

  addRow() {
    const body = this.table.tBodies[this.table.tBodies.length - 1];
    const row = new Row(body.insertRow(), null, { editable: true, locked: false, values: {} });
    if (this.table.querySelector("thead .action-checkbox-column")) row.line.insertCell().className = "action-checkbox";
    for (const column of this.columns) this.#adopt(row, column.uid, row.line.insertCell());
    this.rows.push(row);
    this.table.hidden = false;
    this.draw(row);
    return row;
  }

  /** @param {Row} row */
  removeRow(row) {
    row.line.remove();
    this.rows = this.rows.filter((each) => each !== row);
  }

  /**
   * Shows further attributes, such as those that a new record needs. Returns whether any was missing.
   * @param {Column[]} columns
   */
  addColumns(columns) {
    const missing = columns.filter(({ uid }) => !this.columns.some((each) => each.uid === uid));
    for (const column of missing) {
      this.columns.push(column);
      this.table.tHead?.rows[0].append(heading(column));
      for (const row of this.rows) this.#adopt(row, column.uid, row.line.insertCell());
    }
    return missing.length > 0;
  }

  /**
   * Takes over what the server has read for these ids. Returns whether anything differs.
   * @param {number[]} ids
   * @param {SheetData} fresh
   */
  update(ids, fresh) {
    for (const column of this.columns) {
      Object.assign(column, fresh.columns.find(({ uid }) => uid === column.uid) ?? { editable: false });
    }
    let differs = false;
    for (const row of this.rows.filter(({ id }) => id !== null && ids.includes(id))) {
      const data = fresh.rows[String(row.id)];
      differs ||= row.isGone !== !data;
      row.isGone = !data;
      if (data) differs = takeOver(row, data, fresh.columns) || differs;
      this.draw(row);
    }
    return differs;
  }

  /** @param {Row} row */
  draw(row) {
    row.line.classList.toggle("is-gone", row.isGone);
    row.line.classList.toggle("is-new", row.id === null);
    row.line.title = row.isGone ? gettext("This record has been deleted, or you may no longer see it.") : "";
    for (const column of this.columns) drawCell(row, column);
  }

  /**
   * @param {Row} row
   * @param {string} uid
   * @param {HTMLElement} cell
   */
  #adopt(row, uid, cell) {
    const column = this.columns.find((each) => each.uid === uid);
    if (!column) return;
    row.cells.set(uid, cell);
    this.#places.set(cell, { row, column });
    drawn.set(cell, JSON.stringify([row.markup.get(uid), undefined, undefined]));
    cell.dataset.attribute = column.name;
    cell.tabIndex = -1;
    cell.ariaReadOnly = String(!row.takes(column));
  }
}

/** @type {WeakMap<Element, string>} What each cell shows. It is left alone while that stays, and so keeps its focus. */
const drawn = new WeakMap();

/**
 * @param {Row} row
 * @param {Column} column
 */
function drawCell(row, column) {
  const cell = row.cells.get(column.uid);
  if (!cell) return;
  const [markup, draft, problem] = [
    row.markup.get(column.uid),
    row.drafts.get(column.uid),
    row.problems.get(column.uid),
  ];
  cell.ariaReadOnly = String(!row.takes(column));
  // Between a save and the next read, a cell has its text and no markup.
  const text = markup === undefined ? row.data.values[column.uid]?.text : undefined;
  const content = JSON.stringify([markup ?? text, draft?.text, problem]);
  if (drawn.get(cell) === content) return;
  drawn.set(cell, content);
  if (cell.contains(document.activeElement)) cell.focus({ preventScroll: true });
  cell.classList.toggle("is-draft", Boolean(draft));
  cell.classList.toggle("has-problem", Boolean(problem));
  cell.ariaInvalid = problem ? "true" : null;
  if (draft) cell.replaceChildren(element("span", { className: "cell-draft" }, draft.text || "-"));
  else if (markup === undefined) cell.textContent = text ?? "";
  else cell.innerHTML = markup;
  if (problem) cell.append(element("div", { className: "cell-problem" }, problem.message));
  if (problem?.theirs && draft) {
    const theirs = interpolate(gettext("Keep theirs: %s"), [problem.theirs.shown || "-"]);
    const mine = interpolate(gettext("Use mine: %s"), [draft.text || "-"]);
    cell.append(
      element("button", { type: "button", className: "cell-choice", value: "theirs" }, theirs),
      element("button", { type: "button", className: "cell-choice", value: "mine" }, mine),
    );
  }
}

/**
 * @param {Row} row
 * @param {RowData} data
 * @param {Column[]} columns
 */
function takeOver(row, data, columns) {
  const line = document.createElement("tr");
  line.innerHTML = data.html ?? "";
  let differs = false;
  for (const [uid, source] of cellsOf(line, columns)) {
    const [cell, earlier] = [row.cells.get(uid), row.markup.get(uid)];
    row.markup.set(uid, source.innerHTML);
    cell?.classList.add(...source.classList);
    if (cell && source.hasAttribute("data-opens")) cell.dataset.opens = "";
    if (earlier === undefined || row.data.values[uid]?.text === data.values[uid].text) continue;
    differs = true;
    if (!matchMedia("(prefers-reduced-motion)").matches)
      cell?.animate({ backgroundColor: ["rgb(212 144 10 / 35%)", "transparent"] }, 1500);
  }
  const box = row.line.querySelector(".action-checkbox:empty");
  box?.append(...(line.querySelector(".action-checkbox")?.childNodes ?? []));
  row.line.dataset.record = String(row.id);
  row.data = { ...data, values: { ...row.data.values, ...data.values } };
  return differs;
}

/**
 * @param {HTMLTableRowElement} line
 * @param {Column[]} columns
 * @returns {[string, HTMLElement][]}
 */
function cellsOf(line, columns) {
  return [...line.cells].flatMap((cell) => {
    const column = columns.find(({ name }) => name === cell.dataset.attribute);
    return column ? [[column.uid, cell]] : [];
  });
}

/** @param {Column} column */
function heading(column) {
  return element("th", { scope: "col" }, element("div", { className: "text" }, element("span", {}, column.label)));
}

/**
 * A list with no records has no table, and needs one for its first row.
 * @param {Column[]} columns
 */
function emptyTable(columns) {
  const table = Object.assign(document.createElement("table"), { id: "result_list", hidden: true });
  table
    .createTHead()
    .insertRow()
    .append(...columns.map(heading));
  table.createTBody();
  document.getElementById("changelist-form")?.prepend(element("div", { className: "results" }, table));
  return table;
}
