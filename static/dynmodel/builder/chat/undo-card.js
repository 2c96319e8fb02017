// The agent's offer to take something back. The card only leads to where a person does that.

import { api } from "../api.js";
import { config } from "../config.js";
import { sameSnapshot } from "../copy/store.js";
import { byId, element, fill, format } from "../dom.js";
import { button, refusal } from "../notices.js";
import { undoAddress } from "../review/samples.js";

/**
 * @typedef {object} Offer
 * @property {"edits" | "version" | "samples"} target
 * @property {string[]} changes
 * @property {number} version
 * @property {string} version_id
 * @property {number[]} published_since
 * @property {string} change_set
 * @property {boolean} is_done
 */

/** @param {string} text */
const quiet = (text) => element("p", { className: "quiet" }, text);

/**
 * @param {string} href
 * @param {string} label
 */
const leadTo = (href, label) =>
  element("div", { className: "buttons" }, element("a", { href, className: "button default" }, label));

/**
 * @param {string} title
 * @param {string[]} changes
 */
function heading(title, changes) {
  const items = changes.map((text) => element("li", {}, text));
  return [element("h3", {}, title), items.length > 0 && element("ul", {}, items)];
}

export class UndoCard {
  #copy;
  #card = /** @type {HTMLElement} */ (byId("undo-offer"));
  /** @type {{offer: Offer, runPath: string} | null} */
  #shown = null;
  /** @type {{runPath: string, snapshot: object} | null} */
  #applied = null;
  #drawn = "";

  /** @param {import("../copy/working-copy.js").WorkingCopy} copy */
  constructor(copy) {
    this.#copy = copy;
    copy.addEventListener("change", () => this.#draw());
  }

  /**
   * @param {Offer | null | undefined} offer
   * @param {string} runPath
   */
  show(offer, runPath) {
    this.#shown = offer ? { offer, runPath } : null;
    this.#draw();
  }

  #draw() {
    const shown = this.#shown;
    const applied = this.#applied?.runPath === shown?.runPath && this.#applied;
    const isApplied = Boolean(applied && sameSnapshot(applied.snapshot, this.#copy.snapshot));
    // Drawing the same card again would take away the reader's selection.
    const key = JSON.stringify([shown, isApplied]);
    if (key === this.#drawn) return;
    this.#drawn = key;
    this.#card.hidden = !shown;
    if (!shown) fill(this.#card);
    else if (shown.offer.target === "edits") fill(this.#card, this.#edits(shown.offer, shown.runPath, isApplied));
    else fill(this.#card, (shown.offer.target === "version" ? version : samples)(shown.offer));
  }

  /**
   * @param {Offer} offer
   * @param {string} runPath
   * @param {boolean} isApplied
   */
  #edits({ changes }, runPath, isApplied) {
    const copy = this.#copy;
    const apply = async () => {
      await copy.catchUp();
      const from = copy.snapshot;
      const snapshot = await api("POST", `${runPath}take-back/`, { editor_snapshot: from });
      if (copy.isLocked) throw refusal(gettext("Wait for the work in hand to end, and then try again."));
      this.#applied = { runPath, snapshot };
      await copy.replace(snapshot, from);
    };
    return [
      heading(gettext("Edits to take back"), changes),
      isApplied
        ? quiet(gettext("They are taken back. Undo, above the working copy, brings them back."))
        : element(
            "div",
            { className: "buttons" },
            button(gettext("Take these edits back"), apply, { className: "button default", "data-key": "take-back" }),
          ),
    ];
  }
}

/** @param {Offer} offer */
function version({ version, version_id, changes, published_since, is_done }) {
  if (is_done) return quiet(format(gettext("Version %(version)s has been restored."), { version }));
  const since = ngettext(
    "Version %(numbers)s has been published since this was proposed. Restoring takes that back too.",
    "Versions %(numbers)s have been published since this was proposed. Restoring takes those back too.",
    published_since.length,
  );
  return [
    heading(format(gettext("What restoring version %(version)s changes"), { version }), changes),
    published_since.length > 0 &&
      element("p", { className: "warning" }, format(since, { numbers: published_since.join(", ") })),
    leadTo(`${config.versions}${version_id}/restore/`, gettext("Review the restore")),
  ];
}

/** @param {Offer} offer */
function samples({ change_set, is_done }) {
  if (is_done) return quiet(gettext("The sample records have been removed."));
  return leadTo(undoAddress(change_set), gettext("Remove the sample records"));
}
