import { api } from "./api.js";
import { byId, userAction } from "./dom.js";
import { sameSnapshot } from "./editor.js";

/** Moves each draft into the editor once, and never over edits that were made meanwhile. */
export class Drafts {
  #editor;
  #offered = null;

  constructor(editor) {
    this.#editor = editor;
    byId("apply-plan").addEventListener("click", userAction(() => editor.whileLocked(() => this.#applyPlan())));
    byId("dismiss-draft").addEventListener("click", () => this.#done(this.#offered));
  }

  /** Looks in a conversation's state for a draft that this browser has not dealt with. */
  async receive(conversationPath, { run_id, draft_run_id, editor_snapshot }) {
    const run = { conversationPath, id: draft_run_id, path: `${conversationPath}runs/${draft_run_id}/` };
    if (!draft_run_id || localStorage.getItem(storageKey(run)) === draft_run_id) return this.#offer(null);
    const draft = await api("GET", `${run.path}draft/`);
    const untouched = run_id === draft_run_id && sameSnapshot(editor_snapshot, this.#editor.snapshot);
    if (!untouched && !sameSnapshot(draft, this.#editor.snapshot)) return this.#offer(run);
    await this.#editor.show(draft);
    this.#done(run);
  }

  async #applyPlan() {
    const run = this.#offered;
    const { results } = await api("GET", `${run.path}snapshots/`);
    const operations = results.find(({ type }) => type === "PlanProposed").payload.plan.steps;
    await this.#editor.show(await api("POST", "model/operations/", { ...this.#editor.snapshot, operations }));
    this.#done(run);
  }

  #offer(run) {
    this.#offered = run;
    byId("draft-offer").hidden = !run;
  }

  #done(run) {
    localStorage.setItem(storageKey(run), run.id);
    this.#offer(null);
  }
}

const storageKey = (run) => `dynmodel-draft:${run.conversationPath}`;
