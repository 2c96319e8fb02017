import { api } from "./api.js";
import { byId, element, reporting, userAction } from "./dom.js";
import { sameSnapshot } from "./editor.js";

/** Shows what the editor's text would do, and publishes exactly the text that it has shown. Fires "published". */
export class ReviewPanel extends EventTarget {
  #editor;
  #shown = null;
  #publishing = false;

  constructor(editor) {
    super();
    this.#editor = editor;
    editor.addEventListener("edit", () => {
      this.#shown = null;
      byId("review-status").textContent = gettext("Checking…");
      this.#updateButton();
    });
    editor.addEventListener("settled", reporting(() => this.#refresh()));
    byId("review-again").addEventListener("click", userAction(() => editor.settle()));
    byId("findings").addEventListener("change", () => this.#updateButton());
    byId("publish").addEventListener("click", userAction(() => editor.whileLocked(() => this.#publish())));
  }

  get #confirmations() {
    return [...byId("findings").querySelectorAll("input")];
  }

  async #refresh() {
    const snapshot = this.#editor.snapshot;
    const review = await api("POST", "model/review/", snapshot);
    if (!sameSnapshot(snapshot, this.#editor.snapshot)) return;
    this.#shown = { snapshot, review };
    if (review.has_changes) byId("receipt").hidden = true;
    byId("review-status").textContent = statusOf(review);
    byId("findings").replaceChildren(...review.findings.map((finding) => this.#finding(finding)));
    byId("changes").replaceChildren(...review.changes.map((change) => element("li", {}, change.message)));
    this.#updateButton();
    if (review.findings.some(({ code }) => code === "STALE_BASELINE")) await this.#editor.noteNewerVersion();
  }

  #updateButton() {
    const review = this.#shown?.review;
    const ready = review?.valid && review.has_changes && this.#confirmations.every((box) => box.checked);
    byId("publish").disabled = !ready || this.#publishing;
  }

  #finding({ id, severity, message, line, samples, unmatched }) {
    const item = element("li", { className: severity });
    if (line) {
      const onclick = () => this.#editor.selectLine(line);
      item.append(element("button", { type: "button", className: "line", onclick }, interpolate(gettext("Line %s"), [line])));
    }
    const names = { error: gettext("Error:"), confirm: gettext("Affects data:"), advice: gettext("Advice:") };
    item.append(element("strong", {}, names[severity]), " ", message);
    if (unmatched) item.append(table(unmatched, { text: gettext("Matches nothing"), rows: gettext("Records") }));
    if (samples?.length) {
      item.append(table(samples, { id: gettext("Record"), value: gettext("Now"), becomes: gettext("Afterwards") }));
    }
    if (severity === "confirm") {
      item.append(element("label", {}, element("input", { type: "checkbox", value: id }), " ", gettext("I accept this")));
    }
    return item;
  }

  async #publish() {
    const { snapshot, review } = this.#shown;
    const confirm = this.#confirmations.map((box) => box.value);
    this.#publishing = true;
    this.#updateButton();
    try {
      const { version_id } = await api("POST", "model/publish/", { ...snapshot, confirm });
      showReceipt(review.previews);
      const detail = { baseline_version_id: snapshot.baseline_version_id, published_version_id: version_id };
      this.dispatchEvent(new CustomEvent("published", { detail }));
      await this.#editor.loadLive();
    } catch (error) {
      // The rows or the live model have changed since the review, so it is done again.
      if (error.code) await this.#refresh();
      throw error;
    } finally {
      this.#publishing = false;
      this.#updateButton();
    }
  }
}

function statusOf({ valid, has_changes }) {
  if (!valid) return gettext("This cannot be published yet.");
  return has_changes ? gettext("Publishing makes these changes:") : gettext("The editor holds the live model.");
}

function table(samples, headings) {
  const keys = Object.keys(headings).filter((key) => key in samples[0]);
  const shown = (value) => (typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "–"));
  const row = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  return element(
    "table",
    {},
    element("thead", {}, row("th", keys.map((key) => headings[key]))),
    element("tbody", {}, ...samples.map((sample) => row("td", keys.map((key) => shown(sample[key]))))),
  );
}

function showReceipt(entities) {
  const { screens } = byId("builder").dataset;
  const links = entities.map(({ name }) => element("a", { href: `${screens}${name.toLowerCase()}/` }, name));
  byId("receipt").replaceChildren(element("strong", {}, gettext("Published.")), ...links.flatMap((link) => [" ", link]));
  byId("receipt").hidden = false;
}
