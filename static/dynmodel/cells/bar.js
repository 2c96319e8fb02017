// The line under the table: what has been saved, what has not, and what the user can do about it.

import { element } from "../builder/dom.js";

/**
 * @import {Cursor} from "./cursor.js"
 * @import {Saver} from "./saving.js"
 * @import {Draft, Place} from "./sheet.js"
 */

export class Bar {
  #status = element("span", { role: "status" });
  #actions = element("span", { className: "cell-actions" });
  #shownActions = "";

  /**
   * @param {Saver} saver
   * @param {Cursor} cursor
   * @param {(() => void) | null} addRow
   */
  constructor(saver, cursor, addRow) {
    this.saver = saver;
    this.cursor = cursor;
    this.box = element("div", { id: "cell-bar" }, this.#status, this.#actions);
    if (addRow) this.box.prepend(button(gettext("Add a row"), addRow));
    saver.sheet.table.closest(".results")?.after(this.box);
    saver.addEventListener("change", () => this.draw());
    this.draw();
  }

  draw() {
    const { saver } = this;
    const [text, actions] = this.#unsaved() ?? this.#saved();
    if (saver.outdated && !saver.unsaved.length) actions.push(button(gettext("Reload"), () => location.reload()));
    const status = [saver.message, text, saver.outdated].filter(Boolean).join(" ");
    if (this.#status.textContent !== status) this.#status.textContent = status;
    const needsUser = saver.unsaved.some(({ batch }) => batch?.state === "refused" || batch?.state === "offered");
    this.box.classList.toggle("needs-user", needsUser || Boolean(saver.trouble));
    this.box.hidden = !status && this.box.children.length === 2;
    // Buttons that stay are not made anew, or a read in the middle of a click would swallow it.
    const markup = actions.map((each) => each.outerHTML).join();
    if (markup === this.#shownActions) return;
    this.#shownActions = markup;
    const hadFocus = this.#actions.contains(document.activeElement);
    this.#actions.replaceChildren(...actions);
    if (hadFocus) this.cursor.cell?.focus({ preventScroll: true });
  }

  /**
   * Settles the conflicts at these places.
   * @param {Place[]} places
   * @param {boolean} useMine
   */
  choose(places, useMine) {
    /** @type {[Place, Draft | null][]} */
    const edits = places.map((place) => {
      const seen = place.row.problems.get(place.column.uid)?.theirs?.seen;
      return [place, useMine ? { ...place.row.shown(place.column), seen } : null];
    });
    this.saver.edit(edits);
  }

  /** @returns {[string, HTMLElement[]] | undefined} */
  #unsaved() {
    const { saver } = this;
    const { unsaved, trouble } = saver;
    const discard = button(gettext("Discard"), () =>
      saver.discard(saver.sheet.rows.filter((row) => row.batch || !row.id)),
    );
    const offered = unsaved.filter((row) => row.batch?.offered.includes(row)).length;
    const states = unsaved.map(({ batch }) => batch?.state);
    if (trouble) {
      const kept = unsaved.length ? gettext("What you have typed is kept on this page.") : "";
      const signIn = { href: saver.server.settings.signIn, target: "_blank" };
      return [
        `${trouble.message} ${kept}`,
        [
          ...(trouble.needsSignIn ? [element("a", signIn, gettext("Sign in in another tab"))] : []),
          button(gettext("Try again"), () => saver.flush()),
          ...(unsaved.length ? [discard] : []),
        ],
      ];
    }
    if (states.includes("offered")) {
      const text = ngettext(
        "%s pasted row goes past the end of this page.",
        "%s pasted rows go past the end of this page.",
        offered,
      );
      const add = button(gettext("Add as new records"), () => saver.saveAll());
      const actions = [button(gettext("Leave out"), () => saver.saveAll(false)), discard];
      const status = `${gettext("Not saved yet.")} ${interpolate(text, [offered])}`;
      return [status, saver.server.settings.mayAdd ? [add, ...actions] : actions];
    }
    if (states.includes("due") || states.includes("sent")) return [gettext("Saving…"), []];
    if (states.includes("refused")) return this.#refused(discard);
    if (!saver.sheet.rows.some((row) => row.id === null)) return undefined;
    return [
      gettext("Tab goes to the next cell, and Enter saves the row."),
      [button(gettext("Save"), () => saver.saveAll()), discard],
    ];
  }

  /**
   * @param {HTMLElement} discard
   * @returns {[string, HTMLElement[]]}
   */
  #refused(discard) {
    const count = this.#faulty().length;
    const conflicts = () => this.#faulty().filter(({ row, column }) => row.problems.get(column.uid)?.theirs);
    const text = ngettext("%s cell needs your attention.", "%s cells need your attention.", count);
    const actions = conflicts().length
      ? [
          button(gettext("Keep all theirs"), () => this.choose(conflicts(), false)),
          button(gettext("Use all mine"), () => this.choose(conflicts(), true)),
        ]
      : [button(gettext("Try again"), () => this.saver.saveAll())];
    if (count) actions.unshift(button(gettext("Show me"), () => this.cursor.goTo(this.#faulty()[0])));
    return [`${gettext("Not saved.")} ${count ? interpolate(text, [count]) : ""}`, [...actions, discard]];
  }

  /** @returns {[string, HTMLElement[]]} */
  #saved() {
    const { saver } = this;
    const last = saver.undoable.at(-1);
    const actions = saver.redoable.length ? [button(gettext("Redo"), () => saver.undo(true))] : [];
    if (last) {
      // Opened in another tab, it leads to the undo's preview.
      const link = element("a", { href: last.url, className: "undo" }, gettext("Undo"));
      link.addEventListener("click", (/** @type {MouseEvent} */ event) => {
        if (event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        saver.undo();
      });
      actions.unshift(link);
    }
    const { rows, columns } = saver.sheet;
    const isEditable = rows.some((row) => columns.some((column) => row.takes(column)));
    const isQuiet = isEditable && !saver.message && !saver.outdated;
    return [isQuiet ? gettext("Click a cell and type, or paste from a spreadsheet.") : "", actions];
  }

  #faulty() {
    const { rows, columns } = this.saver.sheet;
    return rows.flatMap((row) => columns.filter(({ uid }) => row.problems.has(uid)).map((column) => ({ row, column })));
  }
}

/**
 * @param {string} label
 * @param {() => void} action
 * @returns {HTMLElement}
 */
function button(label, action) {
  const made = element("button", { type: "button", className: "button" }, label);
  made.addEventListener("click", action);
  return made;
}
