// An answer from the records. The history holds only its query, so the server works it out for whoever reads it.

import { api } from "../api.js";
import { config } from "../config.js";
import { element, fill } from "../dom.js";
import { button, refusal } from "../notices.js";

/** @typedef {import("../copy/working-copy.js").WorkingCopy} WorkingCopy */

/** @param {string} text */
const note = (text) => element("p", { className: "report-note" }, text);

/**
 * It stays empty for a reply that is only text. Nothing is asked until it scrolls into view, so opening a long
 * conversation does not run all its queries.
 * @param {string} runId
 * @param {WorkingCopy} copy
 */
export function answerCard(runId, copy) {
  const path = `${config.page}answers/${runId}/`;
  const card = element("div", { className: "answer" });
  const load = async () => {
    card.setAttribute("aria-busy", "true");
    try {
      const { html, is_summary } = await api("GET", path);
      fill(card, html && drawn(html), is_summary !== undefined && keepButton(path, is_summary, copy));
    } catch (error) {
      fill(card, note(/** @type {Error} */ (error).message), button(gettext("Try again"), load));
    } finally {
      card.setAttribute("aria-busy", "false");
    }
  };
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    load();
  });
  observer.observe(card);
  return card;
}

/** @param {string} html */
function drawn(html) {
  const body = element("div", { className: "report-card" });
  // Our own template has drawn it, and escaped every value.
  body.innerHTML = html;
  for (const link of body.querySelectorAll("a")) link.setAttribute("target", "_blank");
  return body;
}

/**
 * @param {string} path
 * @param {boolean} isSummary
 * @param {WorkingCopy} copy
 */
function keepButton(path, isSummary, copy) {
  const status = element("span", { className: "quiet", role: "status" });
  const keep = async () => {
    await copy.catchUp();
    const from = copy.snapshot;
    const { operation, note } = await api("POST", `${path}keep/`, from);
    const snapshot = await api("POST", "model/operations/", Object.assign({ operations: [operation] }, from));
    // A publish that is under way ends by replacing the working copy.
    if (copy.isLocked) throw refusal(gettext("Wait for the work in hand to end, and then try again."));
    await copy.replace(snapshot, from);
    status.textContent = note;
    // Once it has been published or undone, the note would no longer be true.
    copy.addEventListener("change", () => status.replaceChildren(), { once: true });
  };
  const label = isSummary ? gettext("Keep as a report") : gettext("Keep as a saved view");
  return element("div", { className: "buttons" }, button(label, keep), status);
}
