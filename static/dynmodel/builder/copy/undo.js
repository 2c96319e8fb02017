import { kept } from "../config.js";

const MAX_STEPS = 50;
const KEPT_STEPS = 5;
const MAX_SENT_CHARACTERS = 1_000_000;

/** The snapshots before and after the present one. The last few survive a reload. */
export class UndoHistory {
  #kept = kept("undo", "sessionStorage");
  past = this.#kept.get()?.past ?? [];
  future = this.#kept.get()?.future ?? [];

  /** As much of the past as a message to the agent has room for. */
  get recent() {
    let room = MAX_SENT_CHARACTERS;
    const first = this.past.findLastIndex(({ candidate_yaml }) => (room -= candidate_yaml.length) < 0) + 1;
    return this.past.slice(first).slice(-MAX_STEPS);
  }

  record(snapshot) {
    this.past = [...this.past.slice(1 - MAX_STEPS), snapshot];
    this.future = [];
    this.#keep();
  }

  /** Swaps the present for the last of `from`, which is "past" or "future". */
  step(from, present) {
    this[from === "past" ? "future" : "past"].push(present);
    const snapshot = this[from].pop();
    this.#keep();
    return snapshot;
  }

  forgetWhere(isOutdated = () => true) {
    this.past = this.past.filter((each) => !isOutdated(each));
    this.future = [];
    this.#keep();
  }

  #keep() {
    this.#kept.set({ past: this.past.slice(-KEPT_STEPS), future: this.future.slice(-KEPT_STEPS) });
  }
}
