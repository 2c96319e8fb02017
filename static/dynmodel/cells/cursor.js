// The cell that has the focus, and the block between it and the cell where a selection began.

/** @import {Place, Sheet} from "./sheet.js" */

export class Cursor {
  /** @type {Place | null} */
  place = null;
  /** @type {Place | null} */
  #anchor = null;

  /** @param {Sheet} sheet */
  constructor(sheet) {
    this.sheet = sheet;
    if (sheet.rows.length) this.#mark({ row: sheet.rows[0], column: sheet.columns[0] }, false);
  }

  get cell() {
    return this.place?.row.cells.get(this.place.column.uid);
  }

  /** @param {Place} place */
  goTo(place, extend = false) {
    this.#mark(place, extend);
    this.cell?.focus({ preventScroll: true });
    this.cell?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** Stops at the edges. */
  move(down = 0, right = 0, extend = false) {
    const [y, x] = this.#indexes(this.place);
    const { rows, columns } = this.sheet;
    if (rows.length) this.goTo({ row: nearest(rows, y + down), column: nearest(columns, x + right) }, extend);
  }

  /**
   * To the next cell or the one before, row by row. Returns false at either end of the table.
   * @param {number} by
   */
  step(by) {
    const [y, x] = this.#indexes(this.place);
    const { rows, columns } = this.sheet;
    const at = y * columns.length + x + by;
    const row = rows[Math.floor(at / columns.length)];
    if (row) this.goTo({ row, column: columns[at % columns.length] });
    return Boolean(row);
  }

  /** @returns {Place[][]} The selected cells, row by row. */
  block() {
    const [[y1, x1], [y2, x2]] = [this.#indexes(this.#anchor), this.#indexes(this.place)];
    const columns = this.sheet.columns.slice(Math.min(x1, x2), Math.max(x1, x2) + 1);
    const rows = this.sheet.rows.slice(Math.min(y1, y2), Math.max(y1, y2) + 1);
    return rows.map((row) => columns.map((column) => ({ row, column })));
  }

  /** After rows have been taken away. */
  stayInTable() {
    if (this.place && !this.sheet.rows.includes(this.place.row)) this.move();
  }

  /**
   * @param {Place} place
   * @param {boolean} extend
   */
  #mark(place, extend) {
    if (this.cell) this.cell.tabIndex = -1;
    this.place = place;
    if (!extend) this.#anchor = place;
    if (this.cell) this.cell.tabIndex = 0;
    for (const cell of this.sheet.table.querySelectorAll("[aria-selected]")) cell.removeAttribute("aria-selected");
    for (const { row, column } of extend ? this.block().flat() : []) {
      row.cells.get(column.uid)?.setAttribute("aria-selected", "true");
    }
  }

  /** @param {Place | null} place */
  #indexes(place) {
    const { rows, columns } = this.sheet;
    if (!place) return [0, 0];
    return [rows.includes(place.row) ? rows.indexOf(place.row) : rows.length - 1, columns.indexOf(place.column)];
  }
}

/**
 * @template T
 * @param {T[]} items
 * @param {number} index
 */
function nearest(items, index) {
  return items[Math.max(0, Math.min(items.length - 1, index))];
}
