import { api, mayPass } from "../api.js";
import { element } from "../dom.js";
import { button, offer, refusal, reporting } from "../notices.js";
import { sameSnapshot, Store } from "./store.js";
import { UndoHistory } from "./undo.js";

const PAUSE_MILLISECONDS = 400;
const RETRY_MILLISECONDS = 1500;

/**
 * The one text that every view shows and edits.
 * Fires "change" with every edit, "settled" once `outline` describes the text, "saved", and "lock".
 */
export class WorkingCopy extends EventTarget {
  snapshot = null;
  live = null;
  /** The server's reading of the text. It lags behind an edit until `isSettled`. */
  outline = null;
  isSettled = false;
  isLocked = true;
  history = new UndoHistory();
  #store = new Store();
  #isTyping = false;
  #hasConflict = false;
  #timer = null;

  constructor() {
    super();
    this.#store.addEventListener(
      "elsewhere",
      reporting(async ({ detail }) => {
        if (!this.snapshot) return;
        const before = this.snapshot;
        const wasSaved = this.isSaved;
        await this.#fetchLive();
        if (!wasSaved || before !== this.snapshot) return;
        this.#store.adopt(detail);
        await this.replace(detail.snapshot ?? this.live);
      }),
    );
    addEventListener("beforeunload", (event) => this.snapshot && !this.isSaved && event.preventDefault());
  }

  get isEdited() {
    return !sameSnapshot(this.snapshot, this.live);
  }

  get isSaved() {
    return sameSnapshot(this.isEdited ? this.snapshot : null, this.#store.snapshot);
  }

  async start() {
    const [stored] = await Promise.all([this.#store.start(), this.#fetchLive()]);
    this.#set(stored ?? this.live);
    this.#lock(false);
    await reporting(() => this.settle())();
  }

  /** `?version=…` puts an earlier version's text over the live model, so that a part of it can be brought back. */
  async openRequestedVersion() {
    const address = new URL(location);
    const id = address.searchParams.get("version");
    if (!/^[\da-f-]{36}$/.test(id)) return;
    address.searchParams.delete("version");
    history.replaceState(null, "", address);
    const { content } = await api("GET", `model/versions/${encodeURIComponent(id)}/`);
    if (!this.isEdited || confirm(gettext("Replace your unpublished edits with this version?"))) {
      await this.replace({ ...this.live, candidate_yaml: content });
    }
  }

  /** All that is typed between two other changes is one step to undo. */
  type(text) {
    if (!this.#isTyping) this.history.record(this.snapshot);
    this.#set({ ...this.snapshot, candidate_yaml: text });
    this.#isTyping = true;
    this.settleIn(PAUSE_MILLISECONDS);
  }

  /** One step that can be undone. With `from`, it is refused if the text has been edited since that snapshot. */
  replace(snapshot, from = this.snapshot) {
    if (!sameSnapshot(from, this.snapshot))
      throw refusal(gettext("The working copy has changed meanwhile. Try again."));
    if (!sameSnapshot(snapshot, this.snapshot)) this.history.record(this.snapshot);
    this.#set(snapshot);
    return reporting(() => this.settle())();
  }

  step(from) {
    this.#set(this.history.step(from, this.snapshot));
    return this.settle();
  }

  /** After a publish there is nothing to go back to. */
  async startAfresh() {
    await this.#fetchLive();
    this.history.forgetWhere();
    this.#set(this.live);
    await this.settle();
  }

  /** From an older version with no edits to the live one. It is no step to undo. */
  moveOn() {
    this.#set(this.live);
    return this.settle();
  }

  async discard() {
    await this.#fetchLive();
    await this.replace(this.live);
  }

  /** Learns of a version that someone else has published. With nothing edited, moves on to it. */
  async catchUp() {
    const known = this.live;
    await this.#fetchLive();
    if (sameSnapshot(known, this.live)) return;
    if (sameSnapshot(this.snapshot, known)) this.#set(this.live);
    await this.settle();
  }

  async whileLocked(work) {
    this.#lock(true);
    try {
      await work();
    } finally {
      this.#lock(false);
    }
  }

  settleIn(milliseconds = RETRY_MILLISECONDS) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(
      reporting(() => this.settle()),
      milliseconds,
    );
  }

  /** Saves the text and has it read. While the server is away, it keeps trying. */
  async settle() {
    clearTimeout(this.#timer);
    const snapshot = this.snapshot;
    try {
      const [outline] = await Promise.all([api("POST", "model/outline/", snapshot), this.#save()]);
      if (snapshot !== this.snapshot) return;
      this.outline = outline;
      this.isSettled = true;
      this.dispatchEvent(new Event("settled"));
    } catch (error) {
      if (mayPass(error)) this.settleIn();
      throw error;
    }
  }

  async #save() {
    if (this.#hasConflict) return;
    try {
      await this.#store.save(() => (this.isEdited ? this.snapshot : null));
    } catch (error) {
      if (error.code !== "STALE_BASELINE") throw error;
      this.#offerChoice(await this.#store.fetch());
    }
    this.dispatchEvent(new Event("saved"));
  }

  /** Whichever text is not chosen is one Undo away. */
  #offerChoice(other) {
    this.#hasConflict = true;
    const choose = (isMine) => async () => {
      await this.#fetchLive();
      this.#hasConflict = false;
      this.#store.adopt(other);
      offer("other-copy");
      if (!isMine) return this.replace(other.snapshot ?? this.live);
      this.history.record(other.snapshot ?? this.live);
      return this.settle();
    };
    offer(
      "other-copy",
      element(
        "p",
        {},
        gettext("Your working copy was changed in another browser, so the edits here are not saved yet."),
      ),
      element(
        "div",
        { className: "buttons" },
        button(gettext("Keep this one"), choose(true), { className: "button default" }),
        button(gettext("Load the other one"), choose(false)),
      ),
    );
  }

  #set(snapshot) {
    this.snapshot = { baseline_version_id: snapshot.baseline_version_id, candidate_yaml: snapshot.candidate_yaml };
    this.isSettled = this.#isTyping = false;
    this.#store.remember(this.isSaved || !this.isEdited ? null : this.snapshot);
    this.dispatchEvent(new Event("change"));
  }

  #lock(isLocked) {
    this.isLocked = isLocked;
    this.dispatchEvent(new Event("lock"));
  }

  async #fetchLive() {
    const { version_id, content } = await api("GET", "model/");
    this.live = { baseline_version_id: version_id, candidate_yaml: content };
  }
}
