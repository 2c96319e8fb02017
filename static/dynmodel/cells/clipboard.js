// Copies the selected cells, and lays a pasted block over the sheet as one batch.

import { parseBlock, writeBlock } from "./tsv.js";

/**
 * @import {Cursor} from "./cursor.js"
 * @import {Saver} from "./saving.js"
 * @import {Draft, Place} from "./sheet.js"
 */

export class Clipboard {
  /** @type {{text: string, drafts: Draft[][]} | null} A copy from this page needs no reading, and keeps its links. */
  #own = null;

  /**
   * @param {Cursor} cursor
   * @param {Saver} saver
   * @param {number} maxRows
   */
  constructor(cursor, saver, maxRows) {
    this.cursor = cursor;
    this.saver = saver;
    this.maxRows = maxRows;
  }

  copy() {
    const drafts = this.cursor.block().map((places) => places.map(copyOf));
    this.#own = { text: writeBlock(drafts.map((cells) => cells.map(({ text }) => text))), drafts };
    return this.#own.text;
  }

  /** @param {string} text */
  paste(text) {
    const own = this.#own?.text === text.replaceAll("\r\n", "\n") ? this.#own.drafts : null;
    if (!own && !text) return;
    const block = own ?? parseBlock(text).map((cells) => cells.map((each) => ({ text: each, pasted: true })));
    const selected = this.cursor.block();
    const isOne = block.length === 1 && block[0].length === 1;
    this.#lay(isOne ? selected.map((places) => places.map(() => block[0][0])) : block, selected[0][0]);
  }

  clear() {
    const selected = this.cursor.block();
    this.#lay(
      selected.map((places) => places.map(() => ({ text: "" }))),
      selected[0][0],
    );
  }

  /**
   * @param {Draft[][]} block
   * @param {Place} corner
   */
  #lay(block, corner) {
    const { sheet } = this.cursor;
    const columns = sheet.columns.slice(sheet.columns.indexOf(corner.column));
    const rows = sheet.rows.slice(sheet.rows.indexOf(corner.row));
    if (block.length > this.maxRows) {
      const limit = this.maxRows.toLocaleString();
      return this.saver.say(interpolate(gettext("One paste may have %s rows at most. Use Import for more."), [limit]));
    }
    if (block.some((cells) => cells.slice(columns.length).some(({ text }) => text))) {
      return this.saver.say(
        gettext("Nothing was pasted, since the block has more columns than the list has from here."),
      );
    }
    /** @type {[Place, Draft][]} */
    const edits = [];
    const added = [];
    let skipped = 0;
    for (const [y, cells] of block.entries()) {
      const isFilled = cells.some(({ text }, x) => text.trim() && columns[x].editable);
      if (!rows[y] && !isFilled) continue;
      const row = rows[y] ?? sheet.addRow();
      if (!rows[y]) added.push(row);
      for (const [x, draft] of cells.slice(0, columns.length).entries()) {
        const [column, shown] = [columns[x], row.shown(columns[x])];
        if (draft.text === shown.text && !draft.picks?.length && !row.problems.has(column.uid)) continue;
        // A row that the user may not change is still sent, so that the server says why and refuses the whole block.
        if (column.editable)
          edits.push([
            { row, column },
            { ...draft, seen: shown.seen },
          ]);
        else if (draft.text !== shown.text) skipped += 1;
      }
    }
    const note = ngettext(
      "%s cell that cannot be changed was left out.",
      "%s cells that cannot be changed were left out.",
      skipped,
    );
    this.saver.edit(edits, { offered: added, note: skipped ? interpolate(note, [skipped]) : "" });
  }
}

/**
 * @param {Place} place
 * @returns {Draft}
 */
function copyOf({ row, column }) {
  const { text, picks, pasted } = row.shown(column);
  return { text, picks: column.target ? picks : undefined, pasted, target: column.target };
}
