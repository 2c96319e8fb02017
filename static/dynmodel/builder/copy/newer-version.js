import { api } from "../api.js";
import { element, format, when } from "../dom.js";
import { button, offer, reporting } from "../notices.js";
import { sameSnapshot } from "./store.js";

const NAME = "newer-version";
const MAX_LISTED = 8;

/** When someone else has published first: says who and what, and offers to carry the edits over. */
export function watchForNewerVersions(copy, review) {
  let offeredFor = null;
  review.addEventListener(
    "change",
    reporting(async () => {
      if (!review.isCurrent) return;
      const { snapshot, outline } = copy;
      if (!review.findings.some(({ code }) => code === "STALE_BASELINE")) {
        offeredFor = null;
        return offer(NAME);
      }
      await copy.catchUp();
      const key = JSON.stringify([snapshot, copy.live.baseline_version_id]);
      if (!sameSnapshot(snapshot, copy.snapshot) || key === offeredFor) return;
      // Not after an Undo, whose Redo this would wipe out.
      if (!outline.is_edited && !copy.history.future.length) return copy.moveOn();
      const { versions, conflicts } = await api("POST", "model/rebase/", snapshot);
      if (!sameSnapshot(snapshot, copy.snapshot)) return;
      offeredFor = key;
      offer(
        NAME,
        versions.toReversed().map(describe),
        conflicts.length > 0 && [
          element("p", {}, element("strong", {}, gettext("You both changed the same things:"))),
          list(conflicts),
        ],
        element(
          "div",
          { className: "buttons" },
          button(gettext("Carry my edits over"), () => carryOver(copy), { className: "button default" }),
          button(gettext("Discard my edits"), () => copy.discard()),
        ),
      );
    }),
  );
}

async function carryOver(copy) {
  const from = copy.snapshot;
  const { snapshot } = await api("POST", "model/rebase/", from);
  await copy.catchUp();
  await copy.replace(snapshot, from);
}

function describe({ number, author, created_date, changes }) {
  const values = { author: author ?? gettext("Someone"), number, moment: when(created_date) };
  const heading = format(gettext("%(author)s published version %(number)s first (%(moment)s):"), values);
  return [element("p", {}, element("strong", {}, heading)), list(changes.map(({ message }) => message))];
}

function list(texts) {
  const count = texts.length - MAX_LISTED;
  const items = (some) =>
    element(
      "ul",
      {},
      some.map((text) => element("li", {}, text)),
    );
  const summary = element("summary", {}, format(gettext("and %(count)s more"), { count }));
  return [
    items(texts.slice(0, MAX_LISTED)),
    count > 0 && element("details", {}, summary, items(texts.slice(MAX_LISTED))),
  ];
}
