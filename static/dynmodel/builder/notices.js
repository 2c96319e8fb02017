import { config } from "./config.js";
import { byId, element } from "./dom.js";

const shown = new Map();

/** Shows a line above the page, in place of the last one of that name. With no content, takes that one away. */
export function notice(name, ...content) {
  const node = content.length ? element("p", { id: name, className: "errornote" }, content) : null;
  if (node?.textContent === shown.get(name)?.textContent) return;
  shown.get(name)?.remove();
  shown.set(name, node);
  if (node) byId("notices").append(node);
}

export function showProblem(error) {
  if (error.code === "NOT_AUTHENTICATED") {
    const link = element("a", { href: config.signIn, target: "_blank" }, gettext("Sign in again in a new tab"));
    notice("connection", gettext("Your sign-in has expired. Your text is kept."), " ", link);
  } else if (error.isOffline) {
    notice("connection", error.message);
  } else {
    const dismiss = element(
      "button",
      { type: "button", className: "link", onclick: () => notice("problem") },
      gettext("Dismiss"),
    );
    notice("problem", error.message, " ", dismiss);
  }
}

/** Wraps an event handler so that its failure is shown on the page. */
export function reporting(action) {
  return async (...args) => {
    try {
      await action(...args);
    } catch (error) {
      showProblem(error);
      if (!error.code && !error.isOffline && !error.isExpected) console.error(error);
    }
  };
}

/** The same, for something that the user has just asked for. It clears the last failure, and ignores a double click. */
export function userAction(action) {
  let isBusy = false;
  return reporting(async (...args) => {
    if (isBusy) return;
    isBusy = true;
    notice("problem");
    try {
      await action(...args);
    } finally {
      isBusy = false;
    }
  });
}

export function button(label, action, properties = {}) {
  return element("button", { type: "button", className: "plain", onclick: userAction(action), ...properties }, label);
}

export const refusal = (message) => Object.assign(new Error(message), { isExpected: true });

const offers = new Map();

/** Like a notice, but a choice about the working copy, shown above its views. */
export function offer(name, ...content) {
  const node = content.length ? element("div", { id: name, className: "card", role: "status" }, content) : null;
  const old = offers.get(name);
  if (old?.contains(document.activeElement)) byId("tabs").querySelector("[aria-selected=true]").focus();
  old?.remove();
  offers.set(name, node);
  if (node) byId("offers").append(node);
}
