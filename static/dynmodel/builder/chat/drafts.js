import { api } from "../api.js";
import { kept } from "../config.js";
import { sameSnapshot } from "../copy/store.js";
import { byId, element } from "../dom.js";
import { button, offer } from "../notices.js";

const NAME = "draft-offer";
const REMEMBERED = 100;

/** Moves each draft into the working copy once, in one step, and never over edits that were made meanwhile. */
export class Drafts {
  #copy;
  #tabs;
  #handled = kept("drafts");
  #offered = null;

  constructor(copy, tabs) {
    this.#copy = copy;
    this.#tabs = tabs;
  }

  /** Looks in a conversation's state for a draft that this browser has not dealt with. */
  async receive(conversationPath, { run_id, draft_run_id: id, editor_snapshot }) {
    if (id && id === this.#offered) return;
    this.#withdraw();
    if (!id || this.#isHandled(id)) return;
    const path = `${conversationPath}runs/${id}/`;
    const draft = await api("GET", `${path}draft/`);
    if (this.#isHandled(id)) return;
    const { live, snapshot } = this.#copy;
    // A run that a REST client started with no snapshot has worked from the live model.
    const start = editor_snapshot ?? { ...live, baseline_version_id: draft.baseline_version_id };
    const isUntouched = run_id === id && sameSnapshot(start, snapshot);
    if (isUntouched || sameSnapshot(draft, snapshot)) return this.#take(id, draft, snapshot);
    this.#offered = id;
    offer(
      NAME,
      element(
        "p",
        {},
        gettext("The working copy has changed since the agent made its plan, so the draft is not in it yet."),
      ),
      element(
        "div",
        { className: "buttons" },
        button(gettext("Apply the plan to my edits"), () => this.#applyPlan(id, path), { className: "button default" }),
        button(gettext("Dismiss"), () => this.#done(id)),
      ),
    );
  }

  async #applyPlan(id, path) {
    const { results } = await api("GET", `${path}snapshots/`);
    const operations = results.find(({ type }) => type === "PlanProposed").payload.plan.steps;
    const from = this.#copy.snapshot;
    await this.#take(id, await api("POST", "model/operations/", { ...from, operations }), from);
  }

  async #take(id, snapshot, from) {
    const settling = this.#copy.replace(snapshot, from);
    this.#done(id);
    const isEditing =
      document.querySelector("dialog[open]") || byId(this.#tabs.current).contains(document.activeElement);
    if (!isEditing) this.#tabs.show("review");
    await settling;
  }

  #isHandled(id) {
    return this.#handled.get()?.includes(id);
  }

  #done(id) {
    this.#handled.set([...(this.#handled.get() ?? []).slice(-REMEMBERED), id]);
    this.#withdraw();
  }

  #withdraw() {
    this.#offered = null;
    offer(NAME);
  }
}
