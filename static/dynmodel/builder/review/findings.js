import { element, format, table, withCode } from "../dom.js";
import { formatNames } from "../formats.js";
import { button } from "../notices.js";
import { lineButton } from "../yaml.js";
import { createdRecords } from "./created.js";

/** The value of each of their samples is a map from attribute to value. */
const ABOUT_RECORDS = new Set(["RULE_BROKEN", "RULE_LIMITS_EDITS", "RECORDS_LOCKED", "RECORDS_MEET_CONDITION"]);

const shown = (value) => (typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "–"));

function spelled({ id, value }) {
  const pairs = Object.entries(value).map(([name, each]) => `${name}: ${shown(each)}`);
  return { id, value: pairs.join(", ") || null };
}

/** A tick stands for these very words, so a finding whose count has changed must be accepted again. */
export const consentTo = ({ id, message }) => `${id} ${message}`;

export function findingCard(finding, { accepted, onAccept, showLine, ask, edit }) {
  const { id, code, severity, message, line, rows, samples, unmatched, choices = {} } = finding;
  const names = { error: gettext("Error:"), confirm: gettext("Affects data:"), advice: gettext("Advice:") };
  const creates = gettext("Creates records:");
  const special = { RECORDS_CREATED: creates, MISSING_RECORDS_CREATED: creates, ACCESS_WIDENS: gettext("Widens access:"), SENDS_DATA_OUT: gettext("Sends data out:") };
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
  const answers = Object.entries(choices).flatMap(([key, ways]) =>
    ways.map((way) => {
      const { entity, attribute } = finding;
      const answer = { action: "update_attribute", entity, attribute, changes: { [key]: way } };
      return button(formatNames()[way], () => edit([answer]), { "data-key": `${id}:${way}` });
    }),
  );
  const results = answers.length ? formatNames() : { becomes: gettext("Afterwards") };
  return element(
    "li",
    { className: severity },
    element(
      "p",
      {},
      element("strong", {}, special[code] ?? names[severity]),
      " ",
      withCode(message),
      " ",
      count && element("span", { className: "badge CANCELLED" }, count),
    ),
    unmatched?.length > 0 && records(unmatched, { text: gettext("Matches nothing"), rows: gettext("Records") }),
    createdRecords(finding) ??
    (samples?.length > 0 &&
      records(ABOUT_RECORDS.has(code) ? samples.map(spelled) : samples, { id: gettext("Record"), value: gettext("Now"), ...results })),
    element(
      "div",
      { className: "buttons" },
      answers,
      severity === "confirm" && element("label", {}, element("input", box), " ", gettext("I accept this")),
      line && lineButton(finding, showLine),
      ask &&
        special[code] !== creates &&
        button(gettext("Ask the agent to fix this"), () => ask(request), {
          className: "link",
          "data-key": `${id}:ask`,
        }),
    ),
  );
}

function records(samples, headings) {
  const keys = Object.keys(headings).filter((key) => key in samples[0]);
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
