// What an import has understood of its files, and what it needs to be told.

import { element, format, table } from "../dom.js";
import { formatNames } from "../formats.js";
import { button } from "../notices.js";
import { describeExamples, layoutChoices, notationChoices, typeChoices } from "./choices.js";

export const rowCount = (count) =>
  format(ngettext("%(count)s row", "%(count)s rows", count), { count: count.toLocaleString() });

export const needsConsent = ({ severity }) => severity === "confirm";

const quiet = (texts) => texts.map((text) => element("div", { className: "quiet" }, text));

/** `propose(options)` has the files read again. `opened` holds the uids of the sources that are unfolded. */
export function describeImport({ sources, questions, findings, options }, { propose, opened, accepted, onAccept }) {
  const declined = new Set(options.declined_enums);
  const listChoice = (path) => {
    const others = [...declined].filter((each) => each !== path);
    const [label, declined_enums] = declined.has(path)
      ? [gettext("Make it a list"), others]
      : [gettext("Keep it as text"), [...others, path]];
    const more = { "aria-label": `${label}: ${path}`, "data-key": `list:${path}` };
    return button(label, () => propose({ declined_enums }), more);
  };
  const row = (source) => (column) => {
    const { header, attribute, type, notes, examples, enum_values } = column;
    const { choice, offer, isChosen } = typeChoices(source, column, options, propose);
    const path = `${source.entity}.${attribute}`;
    return [
      [element("div", {}, header), attribute && element("code", {}, attribute)],
      [choice, quiet(notes), offer, !isChosen && (type === "enum" || declined.has(path)) && listChoice(path)],
      [describeExamples(examples), quiet(enum_values.length ? [enum_values.map(({ text }) => text).join(" · ")] : [])],
    ];
  };
  const source = (each, index) => {
    const { file, sheet, entity, many, rows, notes, columns } = each;
    const ontoggle = ({ target }) => opened[target.open ? "add" : "delete"](index);
    return element(
      "details",
      { open: opened.has(index), ontoggle },
      element(
        "summary",
        {},
        element("strong", {}, many ? `${entity}.${many}` : entity),
        ` ← ${[file, sheet].filter(Boolean).join(", ")} (${rowCount(rows)})`,
      ),
      layoutChoices(each, options, propose),
      quiet(notes),
      table([gettext("Column"), gettext("Type"), gettext("Values")], columns.map(row(each)), "columns"),
    );
  };
  const question = ({ option, choices, message }) =>
    element(
      "li",
      { className: "confirm" },
      element("p", {}, message),
      element(
        "div",
        { className: "buttons" },
        choices.map((choice) =>
          button(formatNames()[choice], () => propose({ [option]: choice }), { "data-key": `${option}:${choice}` }),
        ),
      ),
    );
  const loss = ({ id, message }) => {
    const onchange = ({ target }) => onAccept(id, target.checked);
    const box = element("input", { type: "checkbox", checked: accepted.has(id), onchange, "data-key": `${id}:accept` });
    const label = element("label", {}, box, " ", gettext("Import the rest without it"));
    return element("li", { className: "confirm" }, element("p", {}, message), label);
  };
  const firstOfEach = questions.filter((each) => each === questions.find(({ option }) => option === each.option));
  const hasLists = sources.some(({ columns }) => columns.some(({ type }) => type === "enum"));
  return [
    element("ul", { className: "findings" }, firstOfEach.map(question), findings.filter(needsConsent).map(loss)),
    sources.some(({ rows }) => rows > 0) && notationChoices(options, propose),
    sources.map(source),
    hasLists &&
      quiet([
        gettext("The values of a list become part of the model, which a language model is shown. Rows never are."),
      ]),
    element(
      "ul",
      { className: "findings" },
      findings.filter((each) => !needsConsent(each)).map(({ message }) => element("li", { className: "advice" }, message)),
    ),
  ];
}

export function describeLostFiles(keepEntities) {
  const text = gettext(
    "The files of this import are no longer on the server, so publishing would load no rows. Cancel the import, and import them again.",
  );
  const keep = button(gettext("Keep its entities, without rows"), keepEntities, { "data-key": "keep-entities" });
  const item = element(
    "li",
    { className: "error" },
    element("p", {}, text),
    element("div", { className: "buttons" }, keep),
  );
  return element("ul", { className: "findings" }, item);
}

export function describeLostUids(entities, dismiss) {
  const text = gettext(
    "The import no longer applies to %(names)s, so those rows will not be loaded. Undo brings it back.",
  );
  const names = entities.map(({ name }) => name).join(", ");
  return [element("p", {}, format(text, { names })), button(gettext("Dismiss"), dismiss)];
}

export function describeBadRows(cells) {
  const headings = [gettext("File"), gettext("Row"), gettext("Column"), gettext("Value"), gettext("Problem")];
  return table(
    headings,
    cells.map(({ source, row, column, value, message }) => [source, row, column, value, message]),
  );
}

export function describeLoad({ loaded, left_out, skipped }) {
  const lines = [
    ...loaded.map(
      ({ entity, attribute, rows }) => `${attribute ? `${entity}.${attribute}` : entity}: ${rowCount(rows)}`,
    ),
    ...left_out.map((name) => format(gettext("Left out: %(name)s"), { name })),
    skipped > 0 && format(gettext("Skipped: %(rows)s"), { rows: rowCount(skipped) }),
  ];
  return element(
    "ul",
    {},
    lines.map((line) => line && element("li", {}, line)),
  );
}
