import { element, format } from "../dom.js";
import { button } from "../notices.js";
import { markdown } from "./text.js";

export function planCard({ title, summary, steps, warnings }, { approve, cancel }) {
  return [
    element("h3", {}, title),
    markdown(summary),
    element("ol", {}, steps.map(stepItem)),
    warnings.map((warning) => element("p", { className: "warning" }, warning)),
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
