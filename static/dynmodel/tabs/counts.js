// Counting reads whole columns, so the board does not wait for it. Until it is done, a long column reads "20+".

import { find, findAll, request } from "./pane.js";

/** @param {import("./pane.js").Pane} pane */
export function keepCounting(pane) {
  /** @type {Record<string, string>} By the column's key. The last ones stand in while new ones are on their way. */
  let counts = {};
  let isCounting = false;
  let isStale = false;
  const longColumns = () => findAll(pane.element, "[data-column]:has([data-pending])");

  function show() {
    for (const column of longColumns()) {
      const count = find(column, ".board-count");
      count.textContent = counts[column.dataset.column ?? ""] ?? count.textContent;
    }
  }

  async function count() {
    show();
    isStale = true;
    if (isCounting) return;
    isCounting = true;
    while (isStale && longColumns().length) {
      isStale = false;
      counts = await request(pane.data.countsUrl ?? "")
        .then((response) => response.json())
        .catch(() => ({}));
      show();
    }
    isCounting = false;
  }

  pane.addEventListener("drawn", count);
  count();
}
