import { followRun } from "../api.js";
import { byId, fill } from "../dom.js";
import { stepList } from "./steps.js";
import { GrowingText } from "./text.js";

const TICK_MILLISECONDS = 200;

/** Follows the active run from its first event, and shows its steps and its reply as they come. */
export class LiveRun {
  id = null;
  /** "planning", "waiting" or "drafting", and null when no run is active. */
  phase = null;
  plan = null;
  #reply = new GrowingText(byId("writing"));
  #stop = () => {};

  /** `onChange` hears of a new phase, `onEnd` of the last event or an error, and `onDrop` of a lost connection. */
  follow(runPath, state, { onChange, onEnd, onDrop }) {
    this.stop();
    const events = [];
    // The server's clock may differ from this one's, so the running step is timed from when its event arrived.
    let skew = 0;
    const draw = () => fill(byId("live-steps"), stepList(events, Date.now() + skew));
    const ticker = setInterval(() => this.phase !== "waiting" && draw(), TICK_MILLISECONDS);
    const enter = (phase, plan = null) => {
      [this.phase, this.plan] = [phase, plan];
      byId("activity").hidden = false;
      byId("stop").hidden = phase === "waiting";
      onChange();
    };
    const hangUp = followRun(
      runPath,
      state.first_sequence - 1,
      (event) => {
        const { code, type, payload, sequence, occurred_at } = event;
        const isNew = sequence > state.last_sequence;
        if (code || type === "RunCompleted") return onEnd(event);
        if (isNew) skew = Date.parse(occurred_at) - Date.now();
        if (type === "TextChunk") return this.#reply.add(payload.text);
        if (type === "TextReset") return this.#reply.clear();
        events.push(event);
        if (type === "PlanProposed" && isNew) enter("waiting", payload.plan);
        if (type === "PlanApproved") enter("drafting");
        if (this.phase === "waiting") draw();
      },
      onDrop,
    );
    this.#stop = () => {
      clearInterval(ticker);
      hangUp();
    };
    this.id = state.run_id;
    draw();
    enter(state.plan ? "waiting" : "planning", state.plan);
  }

  stop() {
    this.#stop();
    this.#reply.clear();
    this.id = this.phase = this.plan = null;
    if (byId("activity").contains(document.activeElement)) byId("message").focus();
    byId("activity").hidden = true;
  }
}
