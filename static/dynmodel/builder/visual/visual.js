import { api } from "../api.js";
import { kept } from "../config.js";
import { byId, element, fill } from "../dom.js";
import { isKept, MARK_SIGNS, markedOwners, markName } from "../marks.js";
import { button, refusal } from "../notices.js";
import { entityPage } from "./entity.js";
import { addEntity, editEntity } from "./entity-forms.js";
import { addEnumeration, editEnumeration, enumerationPage } from "./enumeration.js";
import { addressOf, adoptLanguages, labelOf } from "./naming.js";
import { itemActions, markBadge, none, remove } from "./parts.js";
import { editReport, markedReports, reportPage } from "./reports.js";

const KINDS = {
  entities: { children: "attributes", key: "entity", page: entityPage, add: addEntity, edit: editEntity },
  enumerations: {
    children: "values",
    key: "enumeration",
    page: enumerationPage,
    add: addEnumeration,
    edit: editEnumeration,
  },
};

const REPLACED_WHOLE = {
  set_automation: "automations",
  set_permissions: "permissions",
  set_views: "views",
  set_saved_view: "views",
  update_views: "views",
  update_entity: "menu",
};

/** The working copy as forms. Every edit is one of the operations that the agent uses. */
export class VisualEditor {
  #copy;
  #tabs;
  #yaml;
  #selected = kept("selected", "sessionStorage");
  #shownUid = null;
  #editing = Promise.resolve();
  #menu = element("nav", { "aria-label": gettext("Entities, enumerations and reports") });
  #page = element("div", { className: "page" });

  constructor(copy, tabs, yaml) {
    [this.#copy, this.#tabs, this.#yaml] = [copy, tabs, yaml];
    copy.addEventListener("settled", () => this.#draw());
    tabs.addEventListener("show", () => this.#draw());
  }

  /** One at a time, so that each starts from the result of the last. */
  #edit = (operations, isForced) =>
    (this.#editing = this.#editing.catch(() => {}).then(() => this.#apply(operations, isForced)));

  /** Applies operations to the working copy, after any edit that is under way. */
  edit(operations) {
    return this.#edit(operations);
  }

  /** Refuses, with `problems`, an edit that brings new errors, unless it is forced. */
  #apply = async (operations, isForced = false) => {
    const copy = this.#copy;
    if (!copy.isSettled) await copy.settle();
    const { snapshot: from, outline: before } = copy;
    const snapshot = await api("POST", "model/operations/", { ...from, operations: operations.filter(Boolean) });
    const known = new Set(before.findings.map(({ id }) => id));
    const after = await api("POST", "model/outline/", snapshot);
    const problems = [...new Set(after.findings.filter(({ id }) => !known.has(id)).map(({ message }) => message))];
    if (problems.length && !isForced)
      throw Object.assign(new Error(problems.join(" ")), { problems, isExpected: true });
    // A form that was saved as it came must not rewrite the text, which would change its layout.
    if (JSON.stringify(after.document) !== JSON.stringify(before.document)) await copy.replace(snapshot, from);
  };

  #settled = async () => {
    await this.#editing.catch(() => {});
    if (!this.#copy.isSettled) await this.#copy.settle();
    return this.#copy.outline.document ?? {};
  };

  #reportEditor = {
    edit: this.#edit,
    settled: this.#settled,
    select: (uid) => this.#select(uid),
    snapshot: () => this.#copy.snapshot,
  };

  /** For the forms of one entity or enumeration. They show it as it was drawn, and must not undo a later change. */
  #editOf({ parts, uid }) {
    const addressed = (operation) => {
      const key = operation && [KINDS[parts].key, "owner"].find((each) => operation[each]);
      return key ? { ...operation, [key]: addressOf({ name: operation[key], uid }) } : operation;
    };
    const present = () => this.#copy.outline.document?.[parts]?.find((each) => each.uid === uid);
    const drawn = present();
    return async (operations, isForced) => {
      await this.#settled();
      const keys = ["name", ...operations.map((each) => REPLACED_WHOLE[each?.action])];
      if (keys.some((key) => JSON.stringify(present()?.[key]) !== JSON.stringify(drawn[key]))) {
        throw refusal(gettext("This has changed in the working copy meanwhile, so nothing was saved. Open it again."));
      }
      return this.#edit(operations.map(addressed), isForced);
    };
  }

  #draw() {
    const { outline } = this.#copy;
    const root = byId("visual");
    if (!outline || this.#tabs.current !== "visual") return;
    if (!outline.document) return fill(root, this.#yaml.explainUnreadable(outline.findings));
    adoptLanguages(outline);
    const owners = Object.entries(KINDS).flatMap(([parts, kind]) =>
      markedOwners(outline, parts, kind.children).map((each) => ({ ...each, parts })),
    );
    owners.push(...markedReports(outline).map((each) => ({ ...each, parts: "reports" })));
    if (!owners.length) return fill(root, this.#invitation());
    const shown = owners.find(({ uid }) => uid === this.#selected.get()) ?? owners[0];
    if (!root.contains(this.#menu)) fill(root, this.#menu, this.#page);
    const group = (parts, title, label) => [
      element("h3", {}, title),
      element(
        "ul",
        {},
        owners.filter((each) => each.parts === parts).map((each) => this.#menuItem(each, each === shown)),
      ),
      button(label, () => this.#add(parts), { className: "link", "data-key": `add-${parts}` }),
    ];
    fill(
      this.#menu,
      group("entities", gettext("Entities"), gettext("Add an entity")),
      group("enumerations", gettext("Enumerations"), gettext("Add an enumeration")),
      group("reports", gettext("Reports"), gettext("Add a report")),
    );
    const isReport = shown.parts === "reports";
    fill(this.#page, isReport ? reportPage(this.#reportEditor, outline, shown) : this.#pageOf(shown, outline));
    if (shown.uid !== this.#shownUid) this.#page.scrollTop = 0;
    this.#shownUid = shown.uid;
  }

  #invitation() {
    return element(
      "div",
      { className: "empty" },
      element("h3", { tabIndex: -1 }, gettext("The model is empty")),
      element(
        "p",
        {},
        gettext(
          "An entity is a kind of record, such as a customer or an order. Ask the agent for some, add one yourself, or drop a spreadsheet or a database here.",
        ),
      ),
      button(gettext("Add an entity"), () => this.#add("entities"), {
        className: "button",
        "data-key": "first-entity",
      }),
    );
  }

  #add(parts) {
    if (parts === "reports") return editReport(this.#reportEditor, this.#copy.outline.document);
    KINDS[parts].add(this.#edit, (name) =>
      this.#select(this.#copy.outline.document[parts]?.find((each) => each.name === name)?.uid),
    );
  }

  #select(uid) {
    this.#selected.set(uid ?? null);
    this.#draw();
  }

  #menuItem(owner, isShown) {
    const { uid, mark } = owner;
    const sign =
      mark &&
      element("span", { className: `sign ${mark}`, role: "img", "aria-label": markName(mark) }, MARK_SIGNS[mark]);
    const label = element("span", { className: mark ?? "" }, labelOf(owner));
    return element(
      "li",
      {},
      button([label, sign], () => this.#select(uid), {
        className: "",
        "aria-current": isShown,
        "data-key": `menu:${uid}`,
      }),
    );
  }

  #pageOf(owner, { baseline, document, findings }) {
    const { name, uid, parts } = owner;
    const [kind, edit] = [KINDS[parts], this.#editOf(owner)];
    const present = { ...owner, [kind.children]: owner[kind.children].filter(isKept) };
    const heading = element(
      "div",
      { className: "heading" },
      element(
        "h3",
        { tabIndex: -1 },
        labelOf(owner),
        " ",
        labelOf(owner) !== name && element("code", { className: "quiet" }, name),
        " ",
        markBadge(owner),
      ),
      isKept(owner) &&
        itemActions({
          edit,
          siblings: document[parts].map(addressOf),
          address: addressOf(owner),
          name,
          key: uid,
          parts,
          onEdit: () => kind.edit(edit, present),
          onRemove: () => remove(edit, name, { action: `remove_${kind.key}`, [kind.key]: name }),
        }),
    );
    if (!isKept(owner)) return [heading, none(gettext("Publishing retires it. Its data is kept until you purge it."))];
    const own = findings.filter(({ entity }) => parts === "entities" && entity === name);
    return [
      heading,
      owner.description && element("p", { className: "prose" }, owner.description),
      own.length > 0 &&
        element(
          "ul",
          { className: "findings" },
          own.map(({ message }) => element("li", { className: "error" }, message)),
        ),
      kind.page(edit, document, owner, baseline.entities ?? []),
    ];
  }
}
