// A report of the working copy, drawn from the real records.

import { api } from "../api.js";
import { config } from "../config.js";
import { element } from "../dom.js";

/** @param {string} text */
const note = (text) => element("p", { className: "report-note" }, text);

/**
 * Returns at once, and fills in when the server has answered.
 * @param {object} snapshot
 * @param {string} name
 */
export function reportPreview(snapshot, name) {
  const body = element("div", { "aria-busy": "true" }, note(gettext("Loading…")));
  api("POST", `${config.page}report/`, { snapshot, name })
    .then(({ html }) => {
      // Our own template has drawn it, and escaped every value.
      body.innerHTML = html;
      for (const link of body.querySelectorAll("a")) link.setAttribute("target", "_blank");
    })
    .catch((error) => body.replaceChildren(note(error.message)))
    .finally(() => body.setAttribute("aria-busy", "false"));
  const heading = element("h4", {}, gettext("Preview on the records that you may view"));
  return element("div", { id: "report-preview", className: "report-card", "data-report": name }, heading, body);
}
