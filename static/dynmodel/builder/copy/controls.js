import { byId, format } from "../dom.js";
import { reporting, userAction } from "../notices.js";

/** Undo, Redo and Discard, and the line that says where the working copy stands. */
export function setUpControls(copy) {
  byId("undo").onclick = reporting(() => copy.step("past"));
  byId("redo").onclick = reporting(() => copy.step("future"));
  byId("discard").onclick = userAction(async () => {
    if (confirm(gettext("Discard the unpublished edits and load the live model?"))) await copy.discard();
  });
  addEventListener("focus", () => copy.snapshot && !copy.isLocked && copy.catchUp().catch(() => {}));

  const update = () => {
    if (!copy.snapshot) return;
    const focused = document.activeElement;
    byId("undo").disabled = copy.isLocked || !copy.history.past.length;
    byId("redo").disabled = copy.isLocked || !copy.history.future.length;
    byId("discard").disabled = copy.isLocked || !copy.isEdited;
    if (focused?.disabled) byId("tabs").querySelector("[aria-selected=true]").focus();
    if (copy.isLocked && byId("import").contains(focused)) byId("review").focus();
    byId("visual").inert = byId("import").inert = copy.isLocked;
    byId("copy-status").textContent = statusOf(copy);
  };
  for (const name of ["change", "settled", "saved", "lock"]) copy.addEventListener(name, update);
}

function statusOf(copy) {
  if (!copy.isSaved) return gettext("Not saved yet");
  if (!copy.isEdited)
    return copy.live.baseline_version_id ? gettext("This is the live model") : gettext("Nothing is published yet");
  const count = copy.isSettled && copy.outline.changes.length;
  if (!count) return gettext("Saved");
  return format(
    ngettext("Saved, with %(count)s unpublished change", "Saved, with %(count)s unpublished changes", count),
    { count },
  );
}
