// What an import has understood of its files, and what it needs to be told.

import { element, format, table } from "../dom.js";
import { button } from "../notices.js";
import { typeNames } from "../visual/attribute-form.js";

export const rowCount = (count) =>
  format(ngettext("%(count)s row", "%(count)s rows", count), { count: count.toLocaleString() });

const choiceNames = () => ({
  dmy: gettext("Day first"),
  mdy: gettext("Month first"),
  point: gettext("The point is the decimal mark"),
  comma: gettext("The comma is the decimal mark"),
});

const quiet = (texts) => texts.map((text) => element("div", { className: "quiet" }, text));

/** `propose(options)` has the files read again. `opened` holds the uids of the sources that are unfolded. */
export function describeImport({ sources, questions, findings, options }, { propose, opened }) {
  const declined = new Set(options.declined_enums);
  const listChoice = (path) => {
    const others = [...declined].filter((each) => each !== path);
    const [label, declined_enums] = declined.has(path)
      ? [gettext("Make it a list"), others]
      : [gettext("Keep it as text"), [...others, path]];
    const more = { className: "link", "aria-label": `${label}: ${path}`, "data-key": `list:${path}` };
    return element(
      "div",
      {},
      button(label, () => propose({ declined_enums }), more),
    );
  };
  const row =
    (entity) =>
    ({ header, attribute, type, to, notes, samples, enum_values }) => [
      header,
      [
        attribute && [element("code", {}, attribute), " "],
        typeNames()[type],
        to && `: ${to}`,
        quiet(notes),
        (type === "enum" || declined.has(`${entity}.${attribute}`)) && listChoice(`${entity}.${attribute}`),
      ],
      (type === "enum" ? enum_values.map(({ text }) => text) : samples).join(" · "),
    ];
  const source = ({ file, sheet, entity, many, rows, notes, columns }, index) => {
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
      quiet(notes),
      table([gettext("Column"), gettext("Becomes"), gettext("Values")], columns.map(row(entity))),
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
          button(choiceNames()[choice], () => propose({ [option]: choice }), { "data-key": `${option}:${choice}` }),
        ),
      ),
    );
  const firstOfEach = questions.filter((each) => each === questions.find(({ option }) => option === each.option));
  const hasLists = sources.some(({ columns }) => columns.some(({ type }) => type === "enum"));
  return [
    element("ul", { className: "findings" }, firstOfEach.map(question)),
    sources.map(source),
    hasLists &&
      quiet([
        gettext("The values of a list become part of the model, which a language model is shown. Rows never are."),
      ]),
    element(
      "ul",
      { className: "findings" },
      findings.map(({ message }) => element("li", { className: "advice" }, message)),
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
