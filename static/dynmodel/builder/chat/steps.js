import { element, format } from "../dom.js";

const ENDS_A_STEP = ["GraphProgress", "RunQueued", "PlanProposed", "PlanApproved", "RunCompleted"];
const NOTABLE_WAIT_MILLISECONDS = 1000;

const nodeNames = () => ({
  prepare: gettext("Reading the working copy"),
  plan: gettext("Planning"),
  validate: gettext("Trying the plan on your records"),
  query: gettext("Checking the query"),
  repair: gettext("Correcting the plan"),
  execute: gettext("Making the draft"),
  verify: gettext("Checking the draft"),
});

function duration(milliseconds) {
  const [value, unit] = milliseconds < 1000 ? [milliseconds, "millisecond"] : [milliseconds / 1000, "second"];
  const options = { style: "unit", unit, maximumFractionDigits: unit === "second" ? 1 : 0 };
  return Math.max(value, 0).toLocaleString(document.documentElement.lang, options);
}

/** What a run has done, with how long each step took. `now` is the server's time, for one that is still going. */
export function stepList(events, now = null) {
  const steps = [];
  const end = (step, moment) => step && (step.end ??= moment);
  // With no worker running, there is nobody to send RunQueued.
  const isUntaken = (start) => events.length === 1 && now - start > NOTABLE_WAIT_MILLISECONDS;
  let [node, part] = [null, null];
  for (const { type, payload, occurred_at } of events) {
    const start = Date.parse(occurred_at);
    if (ENDS_A_STEP.includes(type)) end(node, start);
    if (type === "GraphProgress" && nodeNames()[payload.node]) {
      steps.push((node = { label: nodeNames()[payload.node], start }));
    } else if (type === "RunQueued" || (type === "RunStarted" && isUntaken(start))) {
      steps.push((node = { label: gettext("Waiting for its turn"), start }));
    } else if (type === "PlanProposed") {
      steps.push((node = { label: gettext("Waiting for approval"), start, isWait: true }));
    } else if (type === "PlanApproved" && node?.isWait) {
      const { actor } = payload;
      node.label = actor ? format(gettext("Approved by %(actor)s"), { actor }) : gettext("Approved automatically");
    } else if (type === "StepStarted") {
      steps.push((part = { label: payload.label, start, isPart: true }));
    } else if (type === "StepCompleted" || type === "RunCompleted") {
      end(part, start);
    }
  }
  const item = ({ label, start, end, isPart, isWait }) => {
    const took = end ?? (isWait ? null : now);
    const className = `${end ? "done" : "going"}${isPart ? " part" : ""}`;
    return element(
      "li",
      { className },
      element("span", { title: label }, label),
      took && element("time", {}, duration(took - start)),
    );
  };
  return element("ol", { className: "steps" }, steps.map(item));
}
