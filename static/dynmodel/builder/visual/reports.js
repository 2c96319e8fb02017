// The document's reports: the page of one, and its form.

import { element, format, table } from "../dom.js";
import { isKept, marked } from "../marks.js";
import { refusal } from "../notices.js";
import { openForm } from "./dialog.js";
import { editedLabel, followingName, labelOf, namingFields, ownLabel, suggestingName } from "./naming.js";
import { itemActions, markBadge, none } from "./parts.js";
import { reportPreview } from "./report-preview.js";

/**
 * @typedef {import("./record-views.js").Label} Label
 * @typedef {{name: string, label: Label, of: string, where?: string, by?: string[], values: string[], chart: string}} Report
 * @typedef {Report & {uid: string, mark: string | null}} MarkedReport
 * @typedef {{entities?: {name: string, label: Label}[], reports?: Report[]}} Model
 * @typedef {{baseline: Model, document: Model, changes: never[], findings: {id: string, message: string}[]}} Outline
 * @typedef {Record<"name" | "label" | "of" | "where" | "chart", string> & Record<"by" | "values", string[]>} Values
 *
 * @typedef {object} Editor What the page and the form need of the visual editor.
 * @property {import("./grants.js").Edit} edit
 * @property {() => Promise<Model>} settled The working copy, once the edits that are on their way have arrived.
 * @property {(uid: string) => void} select
 * @property {() => object} snapshot The working copy's text, with its baseline.
 */

/** @returns {Record<string, string>} */
const chartNames = () => ({
  bar: gettext("Bar chart"),
  line: gettext("Line chart"),
  number: gettext("Number"),
  table: gettext("Table"),
});

/**
 * What the server calls a report in its changes and findings.
 * @param {{name: string}} report
 */
const uidOf = ({ name }) => `report:${name}`;

/**
 * @param {Outline} outline
 * @returns {MarkedReport[]}
 */
export function markedReports({ baseline, document, changes }) {
  const withUids = (/** @type {Model} */ { reports = [] }) => reports.map((each) => ({ ...each, uid: uidOf(each) }));
  return marked(withUids(baseline), withUids(document), changes);
}

/**
 * @param {Editor} editor
 * @param {Outline} outline
 * @param {MarkedReport} shown
 */
export function reportPage(editor, { document, findings }, shown) {
  const { name, uid } = shown;
  const report = document.reports?.find((each) => each.name === name);
  const actions = {
    edit: editor.edit,
    siblings: document.reports?.map((each) => each.name),
    name,
    key: uid,
    parts: "reports",
    onEdit: () => editReport(editor, document, report),
    onRemove: () => editor.edit([{ action: "remove_report", report: name }]),
  };
  const heading = element(
    "div",
    { className: "heading" },
    element("h3", { tabIndex: -1 }, labelOf(shown), " ", markBadge(shown)),
    isKept(shown) && itemActions(/** @type {never} */ (actions)),
  );
  if (!report) return [heading, none(gettext("Publishing removes it. No record changes."))];
  const problems = findings
    .filter(({ id }) => `${id}:`.includes(`:${uid}:`))
    .map(({ message }) => element("li", { className: "error" }, message));
  return [
    heading,
    problems.length > 0 && element("ul", { className: "findings" }, problems),
    definition(document, report),
    reportPreview(editor.snapshot(), name),
  ];
}

/**
 * @param {Model} document
 * @param {Report} report
 */
function definition(document, { of, where, by = [], values, chart }) {
  const entity = document.entities?.find(({ name }) => name === of);
  const formulas = (/** @type {string[]} */ texts) =>
    texts.map((text) => element("div", {}, element("code", {}, text)));
  const rows = [
    [gettext("Records of"), entity ? labelOf(entity) : of],
    where && [gettext("Only where"), formulas([where])],
    by.length && [gettext("Grouped by"), formulas(by)],
    [gettext("Figures"), formulas(values)],
    [gettext("Shown as"), chartNames()[chart]],
  ];
  return table([gettext("Part"), gettext("Definition")], rows.filter(Boolean), "definition");
}

/**
 * @param {Model} document
 * @param {Report} [old]
 */
function fieldsFor({ entities = [] }, old) {
  const options = entities.map((each) => [each.name, labelOf(each)]);
  return [
    ...namingFields(old),
    { name: "of", kind: "choice", label: gettext("Records of"), options, value: old?.of, required: true },
    {
      name: "chart",
      kind: "choice",
      label: gettext("Shown as"),
      options: Object.entries(chartNames()),
      value: old?.chart,
    },
    {
      name: "values",
      kind: "lines",
      label: gettext("Figures"),
      value: old?.values ?? ["count()"],
      required: true,
      code: true,
      help: gettext("One on each line. For example: count(), sum(total) or avg(total)"),
    },
    {
      name: "by",
      kind: "lines",
      label: gettext("Grouped by"),
      value: old?.by,
      code: true,
      help: gettext("One on each line. For example: status, customer.city or year(placed)"),
      shown: (/** @type {Values} */ { chart }) => chart !== "number",
    },
    {
      name: "where",
      label: gettext("Only where"),
      value: old?.where,
      code: true,
      wide: true,
      help: gettext("Empty for all records. For example: status != 'cancelled'"),
    },
  ];
}

/**
 * Adds a report if there is no `old` one.
 * @param {Editor} editor
 * @param {Model} document
 * @param {Report} [old]
 */
export function editReport({ edit, settled, select }, document, old) {
  /**
   * @param {Values} values
   * @param {Partial<Values>} changed
   * @param {boolean} isForced
   */
  const submit = async (values, changed, isForced) => {
    const { name, of, chart } = values;
    // `set_report` replaces a whole report, which must not be one that this form has never shown.
    const present = (await settled()).reports?.find((each) => each.name === (old?.name ?? name));
    if (present && !old) {
      throw refusal(format(gettext("There is already a report named %(name)s. Choose another name."), { name }));
    }
    if (JSON.stringify(present) !== JSON.stringify(old)) {
      throw refusal(gettext("This has changed in the working copy meanwhile, so nothing was saved. Open it again."));
    }
    // A formula that was not touched keeps its line breaks.
    const report = {
      name,
      label: (old ? editedLabel(old, values) : ownLabel(values)) || null,
      of,
      where: changed.where?.trim() ?? old?.where,
      by: chart === "number" ? [] : (changed.by ?? old?.by),
      values: changed.values ?? old?.values ?? values.values,
      chart,
    };
    const renaming = old && old.name !== name ? [{ action: "rename_report", report: old.name, new_name: name }] : [];
    await edit([...renaming, { action: "set_report", report }], isForced);
    select(uidOf(report));
  };
  const title = old ? gettext("Edit the report") : gettext("Add a report");
  const onInput = old ? followingName(old) : suggestingName();
  openForm(/** @type {never} */ ({ title, fields: fieldsFor(document, old), onInput, submit }));
}
