import { byId, element, fill, format, withCode } from "./dom.js";
import { button, offer } from "./notices.js";

const ANNOTATIONS = { error: "error", confirm: "warning", advice: "info" };

/** The working copy as text. Whatever is typed is kept, readable or not. */
export class YamlEditor {
  #tabs;
  #editor = ace.edit(byId("yaml-editor"), {
    mode: "ace/mode/yaml",
    useWorker: false,
    tabSize: 2,
    useSoftTabs: true,
    newLineMode: "unix",
    wrap: true,
    showPrintMargin: false,
    showFoldWidgets: false,
    behavioursEnabled: false,
    readOnly: true,
    enableKeyboardAccessibility: true,
    textInputAriaLabel: gettext("Model YAML"),
  });
  #isFollowing = false;

  constructor(copy, tabs) {
    this.#tabs = tabs;
    this.#editor.on("change", () => this.#isFollowing || copy.type(this.#editor.getValue()));
    copy.addEventListener("change", () => this.#follow(copy.snapshot.candidate_yaml));
    copy.addEventListener("lock", () => this.#editor.setReadOnly(copy.isLocked));
    tabs.addEventListener("show", () => tabs.current === "yaml" && this.#editor.resize(true));
    const warn = () => warnOfComments(copy, tabs);
    copy.addEventListener("settled", warn);
    tabs.addEventListener("show", warn);
  }

  #follow(text) {
    if (text === this.#editor.getValue()) return;
    const position = this.#editor.getCursorPosition();
    this.#isFollowing = true;
    this.#editor.session.setValue(text);
    this.#isFollowing = false;
    this.#editor.moveCursorToPosition(position);
  }

  showLine(line) {
    this.#tabs.show("yaml");
    this.#editor.gotoLine(line, 0);
    this.#editor.focus();
  }

  showFindings(findings) {
    const placed = findings.filter(({ line }) => line);
    this.#editor.session.setAnnotations(
      placed.map(({ line, message, severity }) => ({ row: line - 1, text: message, type: ANNOTATIONS[severity] })),
    );
    const items = placed
      .filter(({ severity }) => severity !== "advice")
      .map((finding) =>
        element(
          "li",
          { className: finding.severity },
          lineButton(finding, (line) => this.showLine(line)),
          " ",
          withCode(finding.message),
        ),
      );
    fill(byId("yaml-findings"), items);
    this.#editor.resize();
  }

  /** What another view shows in its own place while the text cannot be read. */
  explainUnreadable([finding]) {
    return element(
      "div",
      { className: "empty" },
      element("h3", {}, gettext("The YAML cannot be read")),
      element("p", {}, finding.message),
      element("p", { className: "quiet" }, gettext("Your text is kept. Correct it, or press Undo.")),
      button(gettext("Show me where"), () => this.showLine(finding.line ?? 1), { className: "button" }),
    );
  }
}

/** Edits keep comments and a publish does not, so the view that publishes says so. */
function warnOfComments({ outline }, tabs) {
  if (tabs.current !== "review" || !outline?.has_comments || !outline.changes.length) return offer("comments");
  if (byId("comments")) return;
  const text = gettext(
    "Your YAML has comments, and publishing drops them. To keep a note, make it the description of an entity or the help text of an attribute.",
  );
  offer("comments", element("p", {}, text));
}

export function lineButton({ id, line }, showLine) {
  const label = format(gettext("Line %(line)s"), { line });
  return button(label, () => showLine(line), { className: "link", "data-key": `${id}:line` });
}
