import { config } from "../config.js";
import { element, format } from "../dom.js";
import { button } from "../notices.js";
import { sampleTables } from "../review/samples.js";
import { markdown } from "./text.js";

export function planText({ title, summary, steps, left_out, samples = [] }) {
  const missing =
    left_out && element("p", { className: "warning left-out" }, element("strong", {}, gettext("Not in this plan:")), " ", left_out);
  const list = steps.length > 0 && element("ol", {}, steps.map(stepItem));
  return [element("h3", {}, title), markdown(summary), list, sampleTables(samples, false), missing];
}

/** For a plan that can no longer be approved, and that later messages may still build on. */
export function unexecutedPlanCard(plan, cancel) {
  const note = config.hasLanguageModel
    ? gettext("Not carried out. The agent keeps it in mind until a new plan replaces it.")
    : gettext("Not carried out. Send its commands again if you still want it.");
  return [
    planText(plan),
    element(
      "div",
      { className: "buttons" },
      button(gettext("Cancel this plan"), cancel, { "data-key": "unexecuted:cancel" }),
      element("span", { className: "quiet" }, note),
    ),
  ];
}

export function planCard(plan, { approve, cancel }) {
  return [
    planText(plan),
    plan.warnings.map((warning) => element("p", { className: "warning" }, warning)),
    element(
      "div",
      { className: "buttons" },
      button(gettext("Approve"), approve, { className: "button default", "data-key": "plan:approve" }),
      button(gettext("Cancel"), cancel, { "data-key": "plan:cancel" }),
      element("span", { className: "quiet" }, gettext("Or say below what to change.")),
    ),
  ];
}

function stepItem({ label, destructive, rows }) {
  const text = ngettext("Affects %(count)s record", "Affects %(count)s records", rows ?? 0);
  const mark =
    destructive && element("span", { className: "badge removed" }, format(text, { count: rows.toLocaleString() }));
  return element("li", {}, label, mark && " ", mark);
}
