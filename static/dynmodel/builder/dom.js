// Text reaches the page only through these functions and `textContent`, so it is never read as markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** A key with a dash, and `role`, is an attribute. Any other is a property. Empty children are left out. */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (key.includes("-") || key === "role" || key === "list") node.setAttribute(key, value);
    else node[key] = value;
  }
  node.append(...present(children));
  return node;
}

export function shape(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...present(children));
  return node;
}

/** Redraws a part of the page. The focus goes back to the control with the same `data-key`, or else stays nearby. */
export function fill(parent, ...children) {
  const focused =
    parent.contains(document.activeElement) && document.activeElement !== parent && document.activeElement;
  parent.replaceChildren(...present(children));
  if (!focused || focused === document.activeElement) return;
  const controls = [...parent.querySelectorAll("[data-key]:enabled")];
  const key = focused.dataset.key ?? "";
  const owner = key.slice(0, key.lastIndexOf(":") + 1);
  const target =
    controls.find(({ dataset }) => dataset.key === key) ??
    (owner && controls.find(({ dataset }) => dataset.key.startsWith(owner)));
  (target || parent.querySelector("[tabindex='-1']") || parent.closest("[tabindex]"))?.focus({ preventScroll: true });
}

export function table(headings, rows, className = "") {
  const head = element(
    "tr",
    {},
    headings.map((text) => element("th", { scope: "col" }, text)),
  );
  const body = rows.map((cells) =>
    element(
      "tr",
      {},
      cells.map((cell) => element("td", {}, cell)),
    ),
  );
  return element("table", { className }, element("thead", {}, head), element("tbody", {}, body));
}

/** One of our messages, with the keys that it names in backticks set as code. */
export const withCode = (message) =>
  message.split(/`([a-z_.]+)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));

/** Fills `%(name)s` in a translated text. */
export const format = (text, values) => interpolate(text, values, true);

export function when(moment) {
  const parts = { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  const inZone = (timeZone) =>
    new Date(moment).toLocaleString(document.documentElement.lang, { ...parts, timeZone, timeZoneName: "short" });
  try {
    return inZone(document.getElementById("time-zone")?.dataset.zone);
  } catch {
    // The browser's list of zones may be older than the server's.
    return inZone("UTC");
  }
}
