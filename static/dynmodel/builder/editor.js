import { api } from "./api.js";
import { byId, reporting, userAction } from "./dom.js";

const PAUSE_MILLISECONDS = 500;
const RETRY_MILLISECONDS = 2000;

export const sameSnapshot = (a, b) =>
  a?.baseline_version_id === b?.baseline_version_id && a?.candidate_yaml === b?.candidate_yaml;

/** Holds the working copy. Fires "edit" on every change, and "settled" once typing has paused. */
export class Editor extends EventTarget {
  #text = byId("yaml");
  #baseline = null;
  #live = null;
  #stored = null;
  #pause = null;
  // A user has one working copy, so all their tabs show the same text.
  #tabs = new BroadcastChannel("dynmodel-working-copy");
  #saving = Promise.resolve();

  constructor() {
    super();
    this.#text.addEventListener("input", () => {
      this.dispatchEvent(new Event("edit"));
      clearTimeout(this.#pause);
      this.#pause = setTimeout(reporting(() => this.settle()), PAUSE_MILLISECONDS);
    });
    this.#tabs.onmessage = reporting(async ({ data }) => {
      if (!sameSnapshot(this.#stored, this.snapshot)) return;
      this.#stored = data;
      await this.show(data);
      await this.#fetchLive();
      byId("discard").hidden = sameSnapshot(this.snapshot, this.#live);
    });
    byId("discard").addEventListener("click", userAction(async () => {
      if (confirm(gettext("Discard the unpublished edits and load the live model?"))) await this.loadLive();
    }));
    addEventListener("beforeunload", (event) => {
      if (this.#stored && !sameSnapshot(this.#stored, this.snapshot)) event.preventDefault();
    });
  }

  get snapshot() {
    return { baseline_version_id: this.#baseline, candidate_yaml: this.#text.value };
  }

  async start() {
    const workingCopy = JSON.parse(byId("working-copy").textContent);
    await this.#fetchLive();
    this.#stored = workingCopy ?? this.#live;
    await this.show(this.#stored);
    await this.#openRequestedVersion();
    this.#text.disabled = false;
  }

  /** `?version=…` puts an earlier version's text over the live model, so that a part of it can be brought back. */
  async #openRequestedVersion() {
    const address = new URL(location);
    const id = address.searchParams.get("version");
    if (!id) return;
    address.searchParams.delete("version");
    history.replaceState(null, "", address);
    await reporting(async () => {
      const { content } = await api("GET", `model/versions/${encodeURIComponent(id)}/`);
      const question = gettext("Replace your unpublished edits with this version?");
      if (sameSnapshot(this.snapshot, this.#live) || confirm(question)) {
        await this.show({ ...this.#live, candidate_yaml: content });
      }
    })();
  }

  async loadLive() {
    await this.#fetchLive();
    await this.show(this.#live);
  }

  /** Someone else has published, so there is now a live model to go back to. */
  async noteNewerVersion() {
    await this.#fetchLive();
    byId("discard").hidden = false;
  }

  /** No typing while `work` runs, so that nothing typed can be replaced by its result. */
  async whileLocked(work) {
    this.#text.readOnly = true;
    try {
      await work();
    } finally {
      this.#text.readOnly = false;
    }
  }

  /** With nothing edited, moves on to a version that someone else has published meanwhile. */
  async catchUp() {
    const known = this.#live;
    await this.#fetchLive();
    if (sameSnapshot(this.snapshot, known) && !sameSnapshot(known, this.#live)) await this.show(this.#live);
  }

  selectLine(number) {
    const lines = this.#text.value.split("\n");
    const start = lines.slice(0, number - 1).reduce((length, line) => length + line.length + 1, 0);
    this.#text.focus();
    this.#text.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
    this.#text.scrollTop = (number - 3) * parseFloat(getComputedStyle(this.#text).lineHeight);
  }

  async #fetchLive() {
    const { version_id, content } = await api("GET", "model/");
    this.#live = { baseline_version_id: version_id, candidate_yaml: content };
  }

  show(snapshot) {
    this.#baseline = snapshot.baseline_version_id;
    this.#text.value = snapshot.candidate_yaml;
    this.dispatchEvent(new Event("edit"));
    return this.settle();
  }

  /** Saves the text now. */
  async settle() {
    clearTimeout(this.#pause);
    byId("discard").hidden = sameSnapshot(this.snapshot, this.#live);
    // One save at a time, so that an older text cannot land after a newer one.
    this.#saving = this.#saving.catch(() => {}).then(() => this.#save());
    try {
      await this.#saving;
    } catch (error) {
      // No answer from the server: keep trying, so that the text is saved once it is back.
      if (!error.code) this.#pause = setTimeout(userAction(() => this.settle()), RETRY_MILLISECONDS);
      throw error;
    } finally {
      this.dispatchEvent(new Event("settled"));
    }
  }

  async #save() {
    const snapshot = this.snapshot;
    if (sameSnapshot(snapshot, this.#stored)) return;
    if (sameSnapshot(snapshot, this.#live)) await api("DELETE", "model/working-copy/");
    else await api("PUT", "model/working-copy/", snapshot);
    this.#stored = snapshot;
    this.#tabs.postMessage(snapshot);
  }
}
