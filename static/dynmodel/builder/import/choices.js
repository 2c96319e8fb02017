// The controls by which the user overrules what an import has guessed.

import { element, format, table } from "../dom.js";
import { formats } from "../formats.js";
import { button, userAction } from "../notices.js";
import { typeNames } from "../visual/attribute-form.js";

/** @typedef {{encoding?: string | null, delimiter?: string | null, header_row?: number | null, last_row?: number | null}} Layout */
/** @typedef {Layout & {types?: Record<string, string>}} SourceOptions */
/** @typedef {{date_order: string | null, decimal_mark: string | null, sources?: Record<string, SourceOptions>}} Options */
/** @typedef {{cell: string, becomes: string | null, problem: string | null}} Example */
/** @typedef {{header: string, position: number, type: string, to: string | null, offered_type: string | null}} Column */
/** @typedef {{name: string, layout: Layout}} Source */
/** @typedef {(options: Partial<Options>) => Promise<void>} Propose Has the files read again. */

const COLUMN_TYPES = "string text integer decimal float boolean date datetime time email url uuid json enum".split(" ");

/** @returns {Record<string, string>} */
const delimiters = () => ({
  ",": gettext("Comma"),
  ";": gettext("Semicolon"),
  "\t": gettext("Tab"),
  "|": gettext("Bar"),
  ":": gettext("Colon"),
  " ": gettext("Space"),
  "\x1f": gettext("None: one column"),
});

/** @returns {Record<string, string>} */
const encodings = () => ({
  "utf-8": "UTF-8",
  "utf-16": "UTF-16",
  "utf-16-le": "UTF-16 LE",
  "utf-16-be": "UTF-16 BE",
  cp1252: gettext("Western (Windows-1252)"),
  mac_roman: gettext("Western (Mac)"),
  cp850: gettext("Western (DOS)"),
  cp1250: gettext("Central European"),
  cp1257: gettext("Baltic"),
  cp1251: gettext("Cyrillic"),
  cp1253: gettext("Greek"),
  cp1254: gettext("Turkish"),
  cp1255: gettext("Hebrew"),
  cp1256: gettext("Arabic"),
  cp874: gettext("Thai"),
  cp932: gettext("Japanese"),
  cp949: gettext("Korean"),
  gb18030: gettext("Simplified Chinese"),
  big5: gettext("Traditional Chinese"),
});

/**
 * @param {Record<string, string>} names
 * @param {string} value
 * @param {(value: string) => Promise<void>} choose
 * @param {object} properties
 */
function select(names, value, choose, properties) {
  const options = Object.entries({ ...names, [value]: names[value] ?? value }).map(([each, name]) =>
    element("option", { value: each, selected: each === value }, name),
  );
  const node = element("select", { ...properties, onchange: userAction(() => choose(node.value)) }, options);
  return node;
}

/**
 * @param {string} text
 * @param {Node} control
 */
const labelled = (text, control) => element("label", {}, element("span", {}, text), control);

/**
 * @param {Options} options
 * @param {string} name
 * @param {SourceOptions} changes
 */
const withChanges = ({ sources = {} }, name, changes) => ({
  sources: { ...sources, [name]: { ...sources[name], ...changes } },
});

/**
 * What holds for all the files.
 * @param {Options} options
 * @param {Propose} propose
 */
export function notationChoices(options, propose) {
  /**
   * @param {"date_order" | "decimal_mark"} key
   * @param {Record<string, string>} names
   */
  const choice = (key, names) =>
    select(
      { "": gettext("As the values show"), ...names },
      options[key] ?? "",
      (way) => propose({ [key]: way || null }),
      {
        "data-key": `notation:${key}`,
      },
    );
  const marks = { point: gettext("Point: 1,234.5"), comma: gettext("Comma: 1.234,5") };
  return element(
    "div",
    { className: "choices" },
    labelled(gettext("Date order"), choice("date_order", formats().date_order)),
    labelled(gettext("Decimal mark"), choice("decimal_mark", marks)),
  );
}

/**
 * Only what its kind of file has.
 * @param {Source} source
 * @param {Options} options
 * @param {Propose} propose
 */
export function layoutChoices({ name, layout }, options, propose) {
  const { encoding, delimiter, header_row, last_row } = layout;
  /**
   * The types go by position, so they are dropped where the columns may become others.
   * @param {Layout} changes
   */
  const change = (changes) =>
    propose(
      withChanges(
        options,
        name,
        "delimiter" in changes || "header_row" in changes ? { ...changes, types: {} } : changes,
      ),
    );
  /**
   * @param {"header_row" | "last_row"} key
   * @param {number | null | undefined} value
   * @param {string} placeholder
   */
  const row = (key, value, placeholder) => {
    const onchange = userAction(
      () => node.reportValidity() && change({ [key]: node.value ? Number(node.value) : null }),
    );
    const properties = { type: "number", min: 1, value: value || "", placeholder, onchange };
    const node = element("input", { ...properties, "data-key": `${name}:${key}` });
    return node;
  };
  const onchange = userAction(() => change({ header_row: header_row ? 0 : 1 }));
  const hasHeader = element("input", {
    type: "checkbox",
    checked: !!header_row,
    onchange,
    "data-key": `${name}:header`,
  });
  return element(
    "div",
    { className: "choices" },
    typeof header_row === "number" && [
      element("label", {}, hasHeader, element("span", {}, gettext("It has a header"))),
      header_row > 0 && labelled(gettext("Header row"), row("header_row", header_row, "")),
      labelled(gettext("Last row"), row("last_row", last_row, gettext("End"))),
    ],
    delimiter &&
      labelled(
        gettext("Delimiter"),
        select(delimiters(), delimiter, (each) => change({ delimiter: each }), { "data-key": `${name}:delimiter` }),
      ),
    encoding &&
      labelled(
        gettext("Encoding"),
        select(encodings(), encoding, (each) => change({ encoding: each }), { "data-key": `${name}:encoding` }),
      ),
  );
}

/**
 * The choice of a column's type, and the button that accepts the type which a note offers.
 * @param {Source} source
 * @param {Column} column
 * @param {Options} options
 * @param {Propose} propose
 */
export function typeChoices({ name }, { header, position, type, to, offered_type }, options, propose) {
  const [key, names] = [`#${position + 1}`, typeNames()];
  const { [key]: chosen, ...others } = options.sources?.[name]?.types ?? {};
  /** @param {string} each */
  const choose = (each) => propose(withChanges(options, name, { types: each ? { ...others, [key]: each } : others }));
  const choices = {
    ...(chosen && { "": gettext("As the values suggest") }),
    [type]: to ? `${names[type]}: ${to}` : names[type],
    ...Object.fromEntries(COLUMN_TYPES.map((each) => [each, names[each]])),
  };
  const label = format(gettext("Type of %(column)s"), { column: header || key });
  const offer = offered_type && format(gettext("Make it %(type)s"), { type: names[offered_type] });
  return {
    isChosen: Boolean(chosen),
    choice: select(choices, type, choose, { "aria-label": label, "data-key": `${name}:${key}:type` }),
    offer:
      offered_type &&
      button(offer, () => choose(offered_type), {
        "aria-label": `${offer}: ${header || key}`,
        "data-key": `${name}:${key}:offer`,
      }),
  };
}

/** @param {Example[]} examples */
export function describeExamples(examples) {
  /** @param {Example} example */
  const outcome = ({ becomes, problem }) =>
    problem
      ? element("span", { className: "problem" }, problem)
      : (becomes ?? element("span", { className: "quiet" }, gettext("Empty")));
  const rows = examples.map((each) => [each.cell, outcome(each)]);
  return rows.length > 0 && table([gettext("In the file"), gettext("Becomes")], rows, "examples");
}
