import { element, format, table, withCode } from "../dom.js";
import { button } from "../notices.js";
import { lineButton } from "../yaml.js";

/** A tick stands for these very words, so a finding whose count has changed must be accepted again. */
export const consentTo = ({ id, message }) => `${id} ${message}`;

export function findingCard(finding, { accepted, onAccept, showLine, ask }) {
  const { id, code, severity, message, line, rows, samples, unmatched } = finding;
  const names = { error: gettext("Error:"), confirm: gettext("Affects data:"), advice: gettext("Advice:") };
  const count =
    rows > 0 && format(ngettext("%(count)s record", "%(count)s records", rows), { count: rows.toLocaleString() });
  // The message alone goes to the agent. It never quotes a record, as the samples do.
  const request = format(gettext("The review of the working copy found this. Please fix it: %(message)s"), { message });
  const box = {
    type: "checkbox",
    checked: accepted,
    onchange: ({ target }) => onAccept(target.checked),
    "data-key": `${id}:accept`,
  };
  return element(
    "li",
    { className: severity },
    element(
      "p",
      {},
      element("strong", {}, code === "ACCESS_WIDENS" ? gettext("Widens access:") : names[severity]),
      " ",
      withCode(message),
      " ",
      count && element("span", { className: "badge CANCELLED" }, count),
    ),
    unmatched?.length > 0 && records(unmatched, { text: gettext("Matches nothing"), rows: gettext("Records") }),
    samples?.length > 0 &&
      records(samples, { id: gettext("Record"), value: gettext("Now"), becomes: gettext("Afterwards") }),
    element(
      "div",
      { className: "buttons" },
      severity === "confirm" && element("label", {}, element("input", box), " ", gettext("I accept this")),
      line && lineButton(finding, showLine),
      ask &&
        button(gettext("Ask the agent to fix this"), () => ask(request), {
          className: "link",
          "data-key": `${id}:ask`,
        }),
    ),
  );
}

function records(samples, headings) {
  const keys = Object.keys(headings).filter((key) => key in samples[0]);
  const shown = (value) => (typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "–"));
  return table(
    keys.map((key) => headings[key]),
    samples.map((sample) => keys.map((key) => shown(sample[key]))),
  );
}

export function diffLine({ kind, text }) {
  if (kind === "gap" || kind === "cut") {
    return element("span", { className: "gap" }, kind === "gap" ? "⋯" : gettext("The rest is too long to show."));
  }
  return element({ added: "ins", removed: "del", same: "span" }[kind], {}, text);
}
