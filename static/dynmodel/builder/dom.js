// Text reaches the page only through `element` and `textContent`, so it is never read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null && child !== undefined));
  return node;
}

export function showProblem(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

/** Wraps an event handler so that its failure is shown on the page. */
export function reporting(action) {
  return async (...args) => {
    try {
      await action(...args);
    } catch (error) {
      showProblem(error.message);
    }
  };
}

/** The same, for something that the user has just asked for: it clears the previous failure. */
export function userAction(action) {
  return reporting((...args) => {
    showProblem("");
    return action(...args);
  });
}

export function button(label, action, className = "button") {
  const node = element("button", { type: "button", className }, label);
  node.addEventListener("click", userAction(async () => {
    node.disabled = true;
    try {
      await action();
    } finally {
      node.disabled = false;
    }
  }));
  return node;
}
