// A block of cells as spreadsheets put it on the clipboard: tabs between cells, and quotes around those that need them.

const CELL = /"((?:[^"]|"")*)"(?=[\t\n]|$)|[^\t\n]*/y;
/** What a spreadsheet would run. Apostrophes before it count too, so that guarding can be undone exactly. */
const FORMULA = /^'*[=+\-@\uff1d\uff0b\uff0d\uff20]/;

/**
 * @param {string} text
 * @returns {string[][]}
 */
export function parseBlock(text) {
  const source = text.replace(/\r\n?/g, "\n").replace(/\n$/, "");
  /** @type {string[][]} */
  const rows = [[]];
  for (let at = 0; at <= source.length; at++) {
    CELL.lastIndex = at;
    const [whole, quoted] = CELL.exec(source) ?? [""];
    const cell = quoted === undefined ? whole : quoted.replaceAll('""', '"');
    rows[rows.length - 1].push(cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1) : cell);
    at += whole.length;
    if (source[at] === "\n") rows.push([]);
  }
  return rows;
}

/** @param {string[][]} rows */
export function writeBlock(rows) {
  return rows.map((cells) => cells.map(writeCell).join("\t")).join("\n");
}

/** @param {string} text */
function writeCell(text) {
  const guarded = FORMULA.test(text.trimStart()) && !/^-[\d.,]+(e[+-]\d+)?$/.test(text) ? `'${text.trimStart()}` : text;
  return /[\t\n\r]|^"/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}
