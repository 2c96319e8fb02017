import { request } from "../api.js";
import { config, kept } from "../config.js";

const PATH = "model/working-copy/";
const NO_COPY = '"none"';

export const sameSnapshot = (a, b) =>
  a?.baseline_version_id === b?.baseline_version_id && a?.candidate_yaml === b?.candidate_yaml;

/** Keeps the working copy on the server, and in this browser until the server has it. Fires "elsewhere". */
export class Store extends EventTarget {
  /** What the server has, as far as this tab knows. Null stands for no copy. */
  snapshot = null;
  #tag = NO_COPY;
  // The tab's own comes first, since another tab may overwrite the browser's. That one outlasts the tab.
  #unsaved = [kept("unsaved", "sessionStorage"), kept("unsaved")];
  #saving = Promise.resolve();
  #tabs = new BroadcastChannel(`dynmodel-working-copy:${config.user}`);

  constructor() {
    super();
    this.#tabs.onmessage = ({ data }) => this.dispatchEvent(new CustomEvent("elsewhere", { detail: data }));
  }

  /** Returns the text to start from: one that never reached the server, or else the server's. */
  async start() {
    this.adopt(await this.fetch());
    const unsaved = this.#unsaved.map((each) => each.get()).find(Boolean);
    if (unsaved) this.#tag = unsaved.tag;
    return unsaved?.snapshot ?? this.snapshot;
  }

  async fetch() {
    const { answer, headers } = await request("GET", `${PATH}?missing=null`);
    return { snapshot: answer, tag: headers.get("ETag") };
  }

  adopt({ snapshot, tag }) {
    this.snapshot = snapshot;
    this.#tag = tag;
  }

  remember(snapshot) {
    for (const each of this.#unsaved) each.set(snapshot && { snapshot, tag: this.#tag });
  }

  /** One at a time, so that an older text cannot land after a newer one. `wanted` is asked when its turn has come. */
  save(wanted) {
    this.#saving = this.#saving
      .catch(() => {})
      .then(async () => {
        const snapshot = wanted();
        if (!sameSnapshot(snapshot, this.snapshot)) {
          const { headers } = await request(snapshot ? "PUT" : "DELETE", PATH, snapshot ?? undefined, {
            "If-Match": this.#tag,
          });
          const saved = { snapshot, tag: headers.get("ETag") };
          this.adopt(saved);
          this.#tabs.postMessage(saved);
        }
        this.remember(sameSnapshot(snapshot, wanted()) ? null : wanted());
      });
    return this.#saving;
  }
}
