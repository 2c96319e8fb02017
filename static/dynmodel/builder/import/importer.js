import { isModelChanging } from "../../jobs.js";
import { api } from "../api.js";
import { sameSnapshot } from "../copy/store.js";
import { byId, element, fill, format } from "../dom.js";
import { button, offer, refusal, userAction } from "../notices.js";
import { openForm } from "../visual/dialog.js";
import { describeBadRows, describeImport, describeLostFiles, describeLostUids, needsConsent, rowCount } from "./summary.js";
import { findWaiting, isIn, sameImport, waitingOf } from "./waiting.js";

const MAX_BYTES = 200_000_000;
const POLL_MILLISECONDS = 500;

/** Puts the entities that dropped files call for into the working copy, and loads their rows with its publish. Fires "change". */
export class Importer extends EventTarget {
  #copy;
  #tabs;
  #waiting = null;
  /** Null while `#waiting` is not, if the files are gone. */
  #proposal = null;
  #sent = null;
  #entities = [];
  #refusal = null;
  #skips = false;
  #opened = new Set([0]);
  /** The ids of the tables that may be left out. */
  #accepted = new Set();

  constructor(copy, tabs) {
    super();
    [this.#copy, this.#tabs] = [copy, tabs];
    copy.addEventListener("settled", () => {
      this.#warnOfLostUids();
      this.#draw();
    });
    const receive = userAction((files) => this.#receive(files));
    byId("import-files").onclick = () => byId("files").click();
    byId("files").onchange = ({ target }) => {
      if (target.files.length) receive([...target.files]);
      target.value = "";
    };
    const onDrag = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      byId("builder").classList.toggle("dropping", event.type === "dragover");
      if (event.type === "drop") receive([...event.dataTransfer.files]);
    };
    for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag, true);
  }

  /** It counts for as long as the working copy has any of its entities, so Undo and Redo take it out and put it back. */
  get isActive() {
    return Boolean(this.#waiting) && isIn(this.#waiting, this.#copy.outline?.document);
  }

  /** An import whose files are gone needs a decision too. */
  get hasQuestions() {
    const isOpen = (finding) => needsConsent(finding) && !this.#accepted.has(finding.id);
    const proposal = this.#proposal;
    return this.isActive && (!proposal || proposal.questions.length > 0 || proposal.findings.some(isOpen));
  }

  get rows() {
    return this.isActive && this.#proposal ? this.#proposal.sources.reduce((sum, { rows }) => sum + rows, 0) : 0;
  }

  get #path() {
    return `imports/${this.#waiting.id}/`;
  }

  /** Takes up the import that the working copy holds, wherever it was begun. Returns whether that has changed anything. */
  async resume() {
    const [{ outline }, known] = [this.#copy, this.#waiting];
    if (!outline?.document) return false;
    const found = await findWaiting(outline.document);
    const isSame = found ? sameImport(found, known) : !this.isActive;
    const proposal = !isSame && found?.options ? await api("GET", `imports/${found.id}/`) : null;
    if (outline !== this.#copy.outline || known !== this.#waiting) return this.resume();
    if (isSame) return false;
    this.#keep(proposal, found);
    return true;
  }

  /** What was loaded with a version whose publish never answered, if this page has sent that. */
  async resultOf(versionId) {
    const { result } = this.#sent ? await api("GET", `${this.#sent}progress/`).catch(() => ({})) : {};
    this.#keep(null);
    return result?.version_id === versionId ? result : null;
  }

  /** Publishes and loads. Returns null if some rows are in the way, which are then shown. */
  async apply(body) {
    const skipping = this.#skips && { skip_bad_rows: true, max_bad_rows: this.#refusal.bad_row_count };
    body = { ...body, confirm: [...body.confirm, ...this.#accepted] };
    this.#sent = this.#path;
    try {
      const result = await api("POST", `${this.#path}apply/`, { ...body, ...skipping });
      this.#keep(null);
      return result;
    } catch (error) {
      if (!error.bad_rows) throw error;
      [this.#refusal, this.#skips] = [error, false];
      this.#draw();
      byId("import").scrollIntoView();
      return null;
    }
  }

  async #receive(files, encoding = "") {
    await this.resume();
    if (this.isActive) throw refusal(gettext("Publish or cancel the waiting import first."));
    if (this.#copy.isLocked) throw refusal(gettext("Wait for the work in hand to end, and then try again."));
    if (files.reduce((sum, { size }) => sum + size, 0) > MAX_BYTES)
      throw refusal(gettext("One import may have 200 MB at most."));
    await this.#copy.catchUp();
    this.#keep(null);
    const form = new FormData();
    form.append("for_working_copy", "true");
    for (const file of files) form.append("files", file);
    for (const [key, value] of Object.entries({ ...this.#copy.snapshot, encoding })) form.append(key, value ?? "");
    try {
      await this.#take(() => api("POST", "imports/", form));
    } catch (error) {
      if (encoding || !error.fields?.encoding) {
        if (error.code) error.message = `${gettext("The import was refused.")} ${error.message}`;
        throw error;
      }
      openForm({
        title: gettext("Which encoding does the file have?"),
        text: error.message,
        action: gettext("Import"),
        fields: [
          {
            name: "encoding",
            label: gettext("Encoding"),
            required: true,
            suggest: () => ["cp1250", "cp1251", "cp1252", "shift_jis", "gb18030"],
          },
        ],
        submit: (values) => this.#receive(files, values.encoding),
      });
    }
  }

  async #propose(options) {
    const question = gettext(
      "The files will be read again, and your changes to the imported entities are then lost. Go on?",
    );
    if (this.#copy.isLocked) throw refusal(gettext("Wait for the work in hand to end, and then try again."));
    if (!sameSnapshot(this.#proposal, this.#copy.snapshot) && !confirm(question)) return;
    await this.#take(() => api("POST", `${this.#path}propose/`, { ...this.#copy.snapshot, ...options }));
    // An earlier text may not match how the files are now read.
    this.#copy.history.forgetWhere(({ candidate_yaml }) =>
      this.#proposal.sources.some(({ uid }) => candidate_yaml.includes(uid)),
    );
  }

  #take(request) {
    return this.#copy.whileLocked(async () => {
      const from = this.#copy.snapshot;
      const proposal = await this.#withProgress(request);
      this.#keep(proposal);
      this.#tabs.show("review");
      await this.#copy.replace(proposal, from);
    });
  }

  async #cancel() {
    if (isModelChanging()) throw refusal(gettext("A publish is running. Stop it first, with Cancel beside its progress."));
    const from = this.#copy.snapshot;
    const { document, baseline } = this.#copy.outline;
    const uids = new Set(this.#waiting.entity_uids);
    const [imported, others] = [true, false].map((wanted) =>
      document.entities.filter(({ uid }) => uids.has(uid) === wanted),
    );
    const listsOf = (entities) =>
      entities.flatMap(({ attributes = [] }) => attributes.map(({ enumeration }) => enumeration));
    const live = (document.enumerations ?? []).filter(({ uid }) => baseline.enumerations?.some((e) => e.uid === uid));
    const needed = new Set([undefined, ...listsOf(others), ...live.map(({ name }) => name)]);
    const operations = [
      ...imported.map(({ name }) => ({ action: "remove_entity", entity: name })),
      ...[...new Set(listsOf(imported))]
        .filter((name) => !needed.has(name))
        .map((enumeration) => ({ action: "remove_enumeration", enumeration })),
    ];
    await this.#copy.replace(await api("POST", "model/operations/", { ...from, operations }), from);
  }

  async #withProgress(request) {
    const [bar, text] = [
      element("progress", { "aria-label": gettext("Import") }),
      element("span", {}, gettext("Reading the files…")),
    ];
    offer("import-progress", element("div", { className: "buttons" }, bar, text));
    const look = async () => {
      const { progress } = this.#proposal ? await api("GET", `${this.#path}progress/`).catch(() => ({})) : {};
      if (!progress) return;
      const stages = { reading: gettext("Reading"), loading: gettext("Loading"), checking: gettext("Checking") };
      text.textContent = `${stages[progress.stage]} ${progress.source}: ${rowCount(progress.done)}`;
      if (progress.total) bar.value = progress.done / progress.total;
    };
    const timer = setInterval(look, POLL_MILLISECONDS);
    try {
      return await request();
    } finally {
      clearInterval(timer);
      offer("import-progress");
    }
  }

  async #keepWithoutRows() {
    await api("DELETE", this.#path);
    this.#keep(null);
  }

  #keep(proposal, waiting = proposal && waitingOf(proposal)) {
    [this.#waiting, this.#proposal, this.#refusal, this.#skips] = [waiting, proposal, null, false];
    this.#accepted.clear();
    this.#draw();
  }

  /** An edit that keeps an imported entity's name but not its uid would otherwise drop the rows in silence. */
  #warnOfLostUids() {
    const { document } = this.#copy.outline;
    if (!document) return;
    const [before, after] = [this.#entities, document.entities ?? []];
    const isImported = ({ uid }) => this.#waiting?.entity_uids.includes(uid);
    const lost = after.filter(
      (each) => !isImported(each) && before.some((old) => old.name === each.name && isImported(old)),
    );
    const isUndone = this.#copy.history.future.length > 0 || !this.#copy.isEdited;
    if (lost.length > 0 && !isUndone) {
      offer(
        "import-lost",
        describeLostUids(lost, () => offer("import-lost")),
      );
    } else if (this.isActive || !this.#copy.isEdited) {
      offer("import-lost");
    }
    this.#entities = after;
  }

  #draw() {
    byId("import").hidden = !this.isActive;
    fill(
      byId("import"),
      this.isActive && [
        element(
          "div",
          { className: "heading" },
          element("h3", {}, gettext("Import")),
          button(gettext("Cancel the import"), () => this.#cancel(), { "data-key": "cancel-import" }),
        ),
        this.#refusal && this.#badRows(this.#refusal),
        this.#proposal
          ? describeImport(this.#proposal, {
              // A choice that is declined or refused must not stay on the screen.
              propose: (options) => this.#propose(options).finally(() => this.#draw()),
              opened: this.#opened,
              accepted: this.#accepted,
              onAccept: (id, isAccepted) => {
                this.#accepted[isAccepted ? "add" : "delete"](id);
                this.dispatchEvent(new Event("change"));
              },
            })
          : describeLostFiles(() => this.#keepWithoutRows()),
      ],
    );
    this.dispatchEvent(new Event("change"));
  }

  #badRows({ bad_row_count: count, bad_rows }) {
    const text = gettext(
      "The import was refused, since %(rows)s cannot be loaded. Nothing was published. Change how the file is read or the model, or skip them.",
    );
    const onchange = ({ target }) => {
      this.#skips = target.checked;
    };
    const box = element("input", { type: "checkbox", checked: this.#skips, onchange, "data-key": "skip" });
    const item = element(
      "li",
      { className: "error", role: "alert" },
      element("p", {}, format(text, { rows: rowCount(count) })),
      element("label", {}, box, " ", gettext("Skip the rows that cannot be loaded")),
      describeBadRows(bad_rows),
    );
    return element("ul", { className: "findings" }, item);
  }
}
