import { api } from "../api.js";
import { byId, element } from "../dom.js";
import { button, offer } from "../notices.js";

/** @typedef {{id: number, text: string, operation: object, closeUrl: string}} Proposal */

/**
 * Offers the views that users have proposed from a list. The one in `?proposed_view=…` goes into the working copy at once.
 * Either way it is one step to undo, and nothing is published.
 * @param {import("./working-copy.js").WorkingCopy} copy
 * @param {import("../tabs.js").Tabs} tabs
 */
export async function offerProposedViews(copy, tabs) {
  /** @param {Proposal} proposal */
  async function close({ id, closeUrl }) {
    await api("POST", closeUrl);
    offer(`proposal-${id}`);
  }

  /** @param {Proposal} proposal */
  async function take(proposal) {
    const from = copy.snapshot;
    await copy.replace(
      await api("POST", "model/operations/", Object.assign({ operations: [proposal.operation] }, from)),
      from,
    );
    tabs.show("review");
    await close(proposal);
  }

  /** @type {Proposal[]} */
  const proposals = JSON.parse(byId("proposed-views")?.textContent ?? "[]");
  for (const each of proposals) {
    const buttons = [
      button(gettext("Add to my working copy"), () => take(each), { className: "button default" }),
      button(gettext("Decline"), () => close(each)),
    ];
    offer(`proposal-${each.id}`, element("p", {}, each.text), element("div", { className: "buttons" }, buttons));
  }
  const address = new URL(location.href);
  const requested = proposals.find(({ id }) => String(id) === address.searchParams.get("proposed_view"));
  if (!requested) return;
  address.searchParams.delete("proposed_view");
  history.replaceState(null, "", address);
  await take(requested);
}
