import { byId, element, fill } from "../dom.js";

let made = 0;

/**
 * A field is `{name, label, kind, value, options, help, required, pattern, shown, suggest}`. Its kind is "text", "area", "lines",
 * "number", "check", "choice" or "checks". `shown(values)` hides it, and `{heading}` starts a part that can be folded.
 */
function control(field) {
  const { kind = "text", value, options, required, pattern, code } = field;
  const id = `field-${++made}`;
  const help = field.help && element("span", { id: `${id}-help`, className: "quiet" }, field.help);
  const common = { id, required, "aria-describedby": help ? help.id : undefined, className: code ? "code" : "" };
  let input, read, suggestions;
  if (kind === "checks") {
    const boxes = options.map(([key]) =>
      element("input", { type: "checkbox", value: key, checked: value?.includes(key) }),
    );
    const labels = boxes.map((box, index) => element("label", {}, box, " ", options[index][1]));
    // Those that were there keep their order.
    const ticked = () => boxes.filter((box) => box.checked).map((box) => box.value);
    read = () => [...new Set([...(value ?? []).filter((key) => ticked().includes(key)), ...ticked()])];
    return {
      node: element("fieldset", { className: "field wide checks" }, element("legend", {}, field.label), labels, help),
      read,
    };
  }
  if (kind === "check") {
    input = element("input", { ...common, type: "checkbox", checked: Boolean(value) });
    const label = element("label", {}, input, " ", field.label);
    return { node: element("div", { className: "field check" }, label, help), input, read: () => input.checked };
  }
  if (kind === "choice") {
    const known = !value || options.some(([key]) => key === value) ? options : [...options, [value, value]];
    input = element(
      "select",
      common,
      known.map(([key, text]) => new Option(text, key, false, key === (value ?? ""))),
    );
    read = () => input.value;
  } else if (kind === "area" || kind === "lines") {
    input = element("textarea", { ...common, rows: kind === "area" ? 2 : 3, value: [value ?? []].flat().join("\n") });
    read = () =>
      kind === "area"
        ? input.value
        : input.value
            .split("\n")
            .map((line) => line.trim())
            .filter(Boolean);
  } else {
    suggestions = field.suggest && element("datalist", { id: `${id}-list` });
    input = element("input", {
      ...common,
      type: kind,
      value: value ?? "",
      pattern,
      list: suggestions?.id,
      autocomplete: "off",
    });
    read = () => (kind === "number" && input.value ? Number(input.value) : input.value);
  }
  const className = `field${field.wide || input.tagName === "TEXTAREA" ? " wide" : ""}`;
  return {
    node: element("div", { className }, element("label", { htmlFor: id }, field.label), input, suggestions, help),
    input,
    read,
  };
}

/**
 * Opens a form. `submit(values, changed, isForced)` may throw, and the form then stays with its input. An error with
 * `problems` can be overruled. A hidden field has no value, and `changed` holds only what the user has altered.
 * `onInput(inputs, edited)` is called once more before `submit`, with no `edited`, and is then waited for.
 */
export function openForm({ title, text, fields = [], action = gettext("Save"), submit, onInput }) {
  const grid = () => element("div", { className: "fields" });
  const parts = [grid()];
  const controls = new Map();
  let target = parts[0];
  for (const field of fields) {
    if (field.heading) {
      parts.push(
        element("details", { open: Boolean(field.open) }, element("summary", {}, field.heading), (target = grid())),
      );
    } else {
      const made = control(field);
      controls.set(field.name, { ...made, field, first: JSON.stringify(made.read()) });
      target.append(made.node);
    }
  }
  const collect = (wanted) =>
    Object.fromEntries([...controls].filter(([, each]) => wanted(each)).map(([name, { read }]) => [name, read()]));
  const isShown = ({ node }) => !node.hidden;
  const update = () => {
    for (const { node, input, field } of controls.values()) {
      node.hidden = !(field.shown?.(collect(() => true)) ?? true);
      if (input) input.disabled = node.hidden;
      input?.list?.replaceChildren(...field.suggest(collect(() => true)).map((text) => new Option(text)));
    }
    for (const part of parts) part.hidden = !part.querySelector(".field:not([hidden])");
  };

  const inputs = Object.fromEntries([...controls].map(([name, { input }]) => [name, input]));
  /** The server's reasons, under the form's own labels and without the steps that it was sent. */
  const reasonsOf = ({ fields, message }) =>
    Object.entries(fields ?? { "": [message] }).map(([path, reasons]) =>
      [controls.get(path.split(".").at(-1))?.field.label, reasons.join(" ")].filter(Boolean).join(": "),
    );

  const problem = element("div", { role: "alert" });
  let isBusy = false;
  const send = async (isForced) => {
    if (isBusy) return;
    isBusy = true;
    try {
      await onInput?.(inputs, null);
      if (!dialog.open) return;
      await submit(
        collect(isShown),
        collect((each) => isShown(each) && each.first !== JSON.stringify(each.read())),
        isForced,
      );
      dialog.close();
    } catch (error) {
      const anyway = element(
        "button",
        { type: "button", className: "link", onclick: () => send(true) },
        gettext("Do it anyway, and fix this later"),
      );
      const lines = (error.problems ?? reasonsOf(error)).map((line) => element("p", {}, line));
      fill(problem, element("div", { className: "errornote" }, lines, error.problems && anyway));
    } finally {
      isBusy = false;
    }
  };
  const form = element(
    "form",
    {
      onsubmit: (event) => {
        event.preventDefault();
        send(false);
      },
      oninput: (event) => {
        // A failure shows on Save, which asks again.
        onInput?.(inputs, event.target)?.catch(() => {});
        update();
      },
    },
    element("h2", { id: "form-title" }, title),
    element("div", { className: "body" }, text && element("p", {}, text), parts),
    problem,
    element(
      "div",
      { className: "buttons" },
      element("button", { className: "button default" }, action),
      element("button", { type: "button", className: "plain", onclick: () => dialog.close() }, gettext("Cancel")),
    ),
  );
  form.addEventListener("invalid", ({ target }) => target.closest("details")?.toggleAttribute("open", true), true);
  const opener = document.activeElement?.dataset.key;
  const dialog = element("dialog", { "aria-labelledby": "form-title" }, form);
  dialog.onclose = () => {
    dialog.remove();
    if (document.activeElement !== document.body) return;
    const again = [...byId("visual").querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === opener);
    (again ?? byId("visual").querySelector("[tabindex='-1']"))?.focus();
  };
  update();
  byId("builder").append(dialog);
  dialog.showModal();
}
