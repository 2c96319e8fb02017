// The sample records that a plan brings, and that the working copy's publish adds.

import { api } from "../api.js";
import { config } from "../config.js";
import { byId, element, fill, format, table } from "../dom.js";
import { button, refusal } from "../notices.js";

/** @typedef {{entity: string, label: string, columns: string[], rows: string[][]}} Preview */
/** @typedef {{change_set: string, count: number}} Added */
/** @typedef {{id: string, count: number, tables: Preview[], added: Added | null}} Samples */

/** @param {number} count */
export const sampleCount = (count) =>
  format(ngettext("%(count)s sample record", "%(count)s sample records", count), { count });

/**
 * @param {Preview[]} previews
 * @param {boolean} open
 */
export function sampleTables(previews, open) {
  return previews.map(({ label, columns, rows }) =>
    element(
      "details",
      { className: "samples", open },
      element("summary", {}, `${label}: ${sampleCount(rows.length)}`),
      columns.length > 0 && element("div", { tabIndex: 0, role: "group", "aria-label": label }, table(columns, rows)),
    ),
  );
}

/**
 * Leaving them out is an edit like any other, which Undo takes back.
 * @param {Samples | null} samples
 * @param {import("../copy/working-copy.js").WorkingCopy} copy
 */
export function showSamples(samples, copy) {
  const panel = byId("samples");
  if (!panel) return;
  const leaveOut = async () => {
    if (copy.isLocked) throw refusal(gettext("Wait for the work in hand to end, and then try again."));
    const from = copy.snapshot;
    const body = Object.assign({ operations: [], samples: null }, from);
    await copy.replace(await api("POST", "model/operations/", body), from);
  };
  const isShown = samples && !samples.added;
  panel.hidden = !isShown;
  const note = gettext("Publishing adds these made-up records. They start no automation, and one undo removes them.");
  fill(
    panel,
    isShown && [
      element(
        "div",
        { className: "heading" },
        element("h3", {}, gettext("Sample records")),
        button(gettext("Leave them out"), leaveOut, { "data-key": "leave-samples-out" }),
      ),
      samples.count > 0 && element("p", { className: "quiet" }, note),
      sampleTables(samples.tables, true),
    ],
  );
}

/**
 * What a publish has added, also where its answer was lost or was an import's.
 * @param {object} snapshot
 * @returns {Promise<Added | null>}
 */
export async function addedWith(snapshot) {
  /** @type {{samples: Samples | null}} */
  const { samples } = await api("POST", "model/review/", snapshot);
  return samples?.added ?? null;
}

/** @param {string} changeSet */
export const undoAddress = (changeSet) => `${config.page}../dyn/_changes/${changeSet}/undo/`;

/** @param {Added} added */
export function samplesReceipt({ change_set, count }) {
  const text = ngettext("%(count)s sample record was added.", "%(count)s sample records were added.", count);
  const link = element("a", { href: undoAddress(change_set) }, gettext("Remove the sample records"));
  return element("p", {}, format(text, { count }), " ", link);
}
