// Sends drafts and undos, and reads the rows again. One request runs at a time, so no answer overtakes a later one.

import { Unanswered } from "./server.js";

/**
 * @import {Answer, ChangeSet, Server} from "./server.js"
 * @import {Draft, Place, Row, Sheet} from "./sheet.js"
 * @typedef {object} Batch Rows whose drafts are saved together or not at all.
 * @property {"due" | "sent" | "typing" | "offered" | "refused"} state `typing` is a new row that is being filled in.
 * @property {Row[]} offered The rows of a paste that go past the end, until the user has decided about them.
 * @property {string} note What to add to the report.
 * @typedef {{body: string, rows: Row[], apply: (answer: Answer) => void}} Sending
 */

/** So many ids fit into an address. */
const IDS_PER_READ = 300;

/** Sends a `change` event whenever there is something new to show, and `records` when stored values have changed. */
export class Saver extends EventTarget {
  /** @type {ChangeSet[]} */
  undoable = [];
  /** @type {ChangeSet[]} */
  redoable = [];
  message = "";
  /** @type {Unanswered | null} */
  trouble = null;
  /** Why the page should be loaded again, if it should. */
  outdated = "";
  /** @type {Sending | null} A write with no answer yet. It is sent again, unchanged, before any other. */
  #sending = null;
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();

  /**
   * @param {Sheet} sheet
   * @param {Server} server
   */
  constructor(sheet, server) {
    super();
    this.sheet = sheet;
    this.server = server;
  }

  get unsaved() {
    return this.sheet.rows.filter((row) => row.batch);
  }

  /** @param {string} message */
  say(message) {
    this.message = message;
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Makes one batch of the edits and of whatever their rows have waiting, so that values which only fit together can
   * be given one after the other.
   * @param {[Place, Draft | null][]} edits No draft puts the stored value back.
   * @param {{offered?: Row[], note?: string, isTyping?: boolean}} options
   */
  edit(edits, { offered = [], note = "", isTyping = false } = {}) {
    if (!edits.length) return this.say(note);
    const earlier = new Set(edits.flatMap(([{ row }]) => row.batch ?? []));
    const rows = new Set([
      ...edits.map(([{ row }]) => row),
      ...this.unsaved.filter((row) => row.batch && earlier.has(row.batch)),
    ]);
    const waiting = [...offered, ...[...earlier].flatMap((each) => each.offered)];
    /** @type {Batch} */
    const batch = { state: waiting.length ? "offered" : isTyping ? "typing" : "due", offered: waiting, note };
    for (const [{ row, column }, draft] of edits) {
      if (draft) row.drafts.set(column.uid, draft);
      else row.drafts.delete(column.uid);
      row.problems.delete(column.uid);
    }
    for (const row of rows) {
      row.batch = batch;
      this.#tidy(row);
    }
    // While other cells wait for the user's choice, sending could only bring the same conflicts back.
    const hasConflicts = [...rows].some((row) => [...row.problems.values()].some(({ theirs }) => theirs));
    if (batch.state === "due" && hasConflicts) batch.state = "refused";
    this.say("");
    if (batch.state === "due") this.flush();
  }

  /** @param {Row} row A new one that has been filled in. */
  saveRow({ batch }) {
    if (batch) batch.state = "due";
    this.say("");
    this.flush();
  }

  /** Sends every batch that waits, also one that was refused. */
  saveAll(withOffered = true) {
    for (const row of this.unsaved) {
      if (!withOffered && row.batch?.offered.includes(row)) this.sheet.removeRow(row);
    }
    for (const { batch } of this.unsaved) {
      if (batch && batch.state !== "sent") Object.assign(batch, { state: "due", offered: [] });
    }
    this.say("");
    this.flush();
  }

  /** @param {Row[]} rows */
  discard(rows) {
    if (this.trouble && this.#sending?.rows.some((row) => rows.includes(row))) {
      // The write may have got through, which the next read will show.
      this.#sending = null;
      this.refresh().catch(() => {});
    } else if (rows.some((row) => this.#sending?.rows.includes(row))) return;
    for (const row of rows) {
      row.drafts.clear();
      if (row.id === null) this.sheet.removeRow(row);
      else this.#tidy(row);
    }
    if (!this.#sending) this.trouble = null;
    this.say("");
  }

  flush() {
    return this.#attempt(async () => {
      for (;;) {
        const batch = this.unsaved.find((row) => row.batch?.state === "due")?.batch;
        if (!batch) return;
        await this.#settle(this.#saving(batch));
      }
    });
  }

  undo(isRedo = false) {
    return this.#attempt(async () => {
      const [from, to] = isRedo ? [this.redoable, this.undoable] : [this.undoable, this.redoable];
      const last = from.at(-1);
      if (!last) return this.say(isRedo ? gettext("There is nothing to redo.") : gettext("There is nothing to undo."));
      /** @param {Answer} answer */
      const apply = (answer) => {
        from.pop();
        if (answer.undo) to.push(answer.undo);
        this.message = answer.message ?? (isRedo ? gettext("Redone.") : gettext("Undone."));
      };
      await this.#settle({ body: this.server.prepare({ undo: last.id }), rows: [], apply });
    });
  }

  /** Throws an Unanswered. */
  refresh() {
    return this.#enqueue(() => this.#read());
  }

  /** @param {() => Promise<void>} task */
  #enqueue(task) {
    const done = this.#queue.then(task);
    this.#queue = done.catch(() => {});
    return done.finally(() => this.dispatchEvent(new Event("change")));
  }

  /** @param {() => Promise<void>} write */
  #attempt(write) {
    return this.#enqueue(async () => {
      try {
        // The user may have signed in again, and a read brings the new CSRF token.
        if (this.trouble) await this.server.read([], []);
        if (this.#sending) await this.#settle(this.#sending);
        await write();
        this.trouble = null;
        await this.#read();
      } catch (error) {
        if (!(error instanceof Unanswered)) throw error;
        this.trouble = error;
      }
    });
  }

  /** @param {Sending} sending */
  async #settle(sending) {
    this.#sending = sending;
    const answer = await this.server.write(sending.body);
    this.#sending = null;
    sending.apply(answer);
    if (answer.saved) this.dispatchEvent(new Event("records"));
  }

  /**
   * @param {Batch} batch
   * @returns {Sending}
   */
  #saving(batch) {
    batch.state = "sent";
    const rows = this.unsaved.filter((row) => row.batch === batch);
    const sent = rows.map((row) => new Map(row.drafts));
    const edits = rows.map((row) => ({ id: row.id, cells: Object.fromEntries([...row.drafts].map(asEdit)) }));
    /** @param {Answer} answer */
    const apply = (answer) => {
      for (const row of rows) row.problems.clear();
      if (answer.saved) {
        for (const [at, row] of rows.entries()) acceptRow(row, sent[at], answer.ids?.[at], answer.seen?.[at]);
        if (answer.changed) {
          this.undoable = answer.undo ? [...this.undoable, answer.undo] : [];
          this.redoable = [];
        }
        const count = answer.changed ?? 0;
        const saved = interpolate(ngettext("Saved %s record.", "Saved %s records.", count), [count]);
        this.message = `${count ? saved : gettext("Nothing has changed.")} ${batch.note}`.trim();
      } else {
        if (batch.state === "sent") batch.state = "refused";
        this.message = answer.message ?? "";
        this.#showProblems(rows, answer);
      }
      for (const row of rows) this.#tidy(row);
    };
    return { body: this.server.prepare({ rows: edits }), rows, apply };
  }

  /**
   * @param {Row[]} rows
   * @param {Answer} answer
   */
  #showProblems(rows, { problems = [], columns = [] }) {
    this.sheet.addColumns(columns);
    for (const { row: at, uid, message, theirs } of problems) {
      const row = rows[at];
      const [first] = row.drafts.keys();
      const key = uid !== null && row.cells.has(uid) ? uid : first;
      const other = row.problems.get(key);
      row.problems.set(key, {
        message: other ? `${other.message} ${message}` : message,
        theirs: theirs ?? other?.theirs,
      });
    }
  }

  /** @param {Row} row */
  #tidy(row) {
    if (!row.drafts.size) {
      row.batch = null;
      row.problems.clear();
    }
    this.sheet.draw(row);
  }

  async #read() {
    const ids = this.sheet.ids();
    for (let start = 0; start === 0 || start < ids.length; start += IDS_PER_READ) {
      const part = ids.slice(start, start + IDS_PER_READ);
      const fresh = await this.server.read(part, this.sheet.columns, start === 0);
      if (fresh.message) {
        this.outdated = fresh.message;
        return;
      }
      const differs = this.sheet.update(part, fresh);
      const hasMore = fresh.page?.some((id) => !ids.includes(id));
      if (differs || hasMore) this.dispatchEvent(new Event("records"));
      if (fresh.version !== this.server.settings.version)
        this.outdated = gettext("The model has changed since this page was opened.");
      else if (start === 0) this.outdated = hasMore ? gettext("This list has records that are not shown yet.") : "";
    }
  }
}

/** @param {[string, Draft]} entry */
function asEdit([uid, { text, picks, target, seen, pasted }]) {
  return [uid, { text, keys: picks?.map(({ key }) => key), target, seen, pasted }];
}

/**
 * Makes the drafts that were sent the row's values. One that has been typed over since starts from them.
 * @param {Row} row
 * @param {Map<string, Draft>} sent
 * @param {number | undefined} id
 * @param {Record<string, string> | undefined} seals
 */
function acceptRow(row, sent, id, seals) {
  row.id ??= id ?? null;
  for (const [uid, draft] of sent) {
    const [present, seen] = [row.drafts.get(uid), seals?.[uid]];
    row.data.values[uid] = { text: draft.text, picks: draft.picks, seen };
    row.markup.delete(uid);
    row.written.set(uid, { seen });
    if (present === draft) row.drafts.delete(uid);
    else if (present) present.seen = seen;
  }
}
