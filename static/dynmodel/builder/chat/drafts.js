import { api } from "../api.js";
import { kept } from "../config.js";
import { sameSnapshot } from "../copy/store.js";
import { byId, element, format } from "../dom.js";
import { button, offer, refusal } from "../notices.js";
import { publishedIn } from "./published.js";

const REMEMBERED = 200;

function idList(name) {
  const stored = kept(name);
  return {
    has: (id) => stored.get()?.includes(id),
    add: (id) => stored.set([...(stored.get() ?? []).slice(-REMEMBERED), id]),
  };
}

const latestOf = (messages) => messages.findLast(({ role, outcome }) => role === "SYSTEM" || outcome === "DRAFT_READY");

async function planAt(runPath) {
  const { results } = await api("GET", `${runPath}snapshots/`);
  return results.find(({ type }) => type === "PlanProposed").payload.plan;
}

/**
 * Moves a draft into the working copy in one step, if it was asked for in this browser and nothing has been edited
 * since, or if a link has led to it and there are no edits at all. Any other is only offered. Fires "change".
 */
export class Drafts extends EventTarget {
  #copy;
  #tabs;
  #asked = idList("asked");
  #handled = idList("drafts");
  #offered = new Set();
  #proposal = null;

  constructor(copy, tabs) {
    super();
    [this.#copy, this.#tabs] = [copy, tabs];
  }

  get isOffering() {
    return this.#offered.size > 0;
  }

  expect(runId) {
    this.#asked.add(runId);
  }

  /** Brings in the conversation's last draft. Its session may have ended, since the history keeps the plan. */
  async openProposal(conversationPath, messages) {
    const latest = latestOf(messages);
    if (latest?.outcome !== "DRAFT_READY") return;
    const id = latest.run_id;
    const path = `${conversationPath}runs/${id}/`;
    const { title, steps, samples } = await planAt(path);
    const version = await publishedIn(steps, messages.find(({ run_id }) => run_id === id).created_date);
    if (version) return this.#sayPublished(id, title, version);
    this.#proposal = id;
    if (!this.#copy.isEdited) await this.#apply(id, steps, samples);
    else if (!this.#handled.has(id)) await this.#offer(id, path);
  }

  async receive(conversationPath, { run_id, draft_run_id, editor_snapshot }, messages) {
    // Somebody else's draft from before the last receipt has been published, or passed over.
    const latest = latestOf(messages);
    const isWanted = ({ run_id: id, outcome }) =>
      outcome === "DRAFT_READY" &&
      !this.#handled.has(id) &&
      (this.#asked.has(id) || ([draft_run_id, this.#proposal].includes(id) && id === latest.run_id));
    const waiting = messages.filter(isWanted).map((message) => message.run_id);
    for (const id of this.#offered) if (!waiting.includes(id)) this.#withdraw(id);
    for (const id of waiting.filter((each) => !this.#offered.has(each))) {
      const path = `${conversationPath}runs/${id}/`;
      const draft = id === draft_run_id && this.#asked.has(id) && (await api("GET", `${path}draft/`));
      const { snapshot, isLocked } = this.#copy;
      if (this.#handled.has(id)) continue;
      const isUntouched = run_id === id && sameSnapshot(editor_snapshot, snapshot);
      // A publish that is under way ends by replacing the working copy.
      if (draft && !isLocked && (isUntouched || sameSnapshot(draft, snapshot))) {
        await this.#take(id, draft, snapshot);
      } else {
        await this.#offer(id, path);
      }
    }
  }

  async #offer(id, path) {
    const { title, steps, samples } = await planAt(path);
    const apply = () => this.#apply(id, steps, samples);
    const cause = this.#asked.has(id)
      ? gettext("The working copy has changed since this was planned, so the draft is not in it yet.")
      : gettext("This draft was asked for elsewhere, so it is not in your working copy.");
    this.#offered.add(id);
    offer(
      `draft-${id}`,
      element("p", {}, element("strong", {}, title), " ", cause),
      element(
        "div",
        { className: "buttons" },
        button(gettext("Apply the plan to my edits"), apply, { className: "button default" }),
        button(gettext("Dismiss"), () => this.#done(id)),
      ),
    );
    this.dispatchEvent(new Event("change"));
  }

  #sayPublished(id, title, version) {
    this.#done(id);
    const note = gettext("This plan was published in version %(version)s, so it has not been applied again.");
    offer(
      `draft-${id}`,
      element("p", {}, element("strong", {}, title), " ", format(note, { version })),
      element("div", { className: "buttons" }, button(gettext("Dismiss"), () => this.#withdraw(id))),
    );
  }

  async #apply(id, steps, samples) {
    await this.#copy.catchUp();
    const from = this.#copy.snapshot;
    const body = { ...from, operations: steps, ...(samples?.length > 0 && { samples: id }) };
    await this.#take(id, await api("POST", "model/operations/", body), from);
  }

  async #take(id, snapshot, from) {
    if (this.#copy.isLocked) throw refusal(gettext("Wait for the work in hand to end, and then try again."));
    const settling = this.#copy.replace(snapshot, from);
    this.#done(id);
    const isEditing =
      document.querySelector("dialog[open]") || byId(this.#tabs.current).contains(document.activeElement);
    if (!isEditing) this.#tabs.show("review");
    await settling;
  }

  #done(id) {
    this.#handled.add(id);
    this.#withdraw(id);
  }

  #withdraw(id) {
    this.#offered.delete(id);
    offer(`draft-${id}`);
    this.dispatchEvent(new Event("change"));
  }
}
