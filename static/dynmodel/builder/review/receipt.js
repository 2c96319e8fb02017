import { api } from "../api.js";
import { config } from "../config.js";
import { element } from "../dom.js";
import { undoAddress } from "./samples.js";

/** A link to the admin's preview of taking an import's rows out again. The published entities stay. */
export function undoLink(changeSet) {
  const href = undoAddress(changeSet);
  return element("p", {}, element("a", { href, className: "plain" }, gettext("Undo the import of the rows")));
}

/** Links to the screens of the entities that a version touched, or else to those named. */
export async function screenLinks(versionNumber, entities = []) {
  const query = new URLSearchParams([["version", versionNumber], ...entities.map((name) => ["entity", name])]);
  const { links } = await api("GET", `${config.page}screens/?${query}`);
  return element(
    "div",
    { className: "buttons" },
    links.map(({ label, url }) => element("a", { href: url, className: "plain" }, label)),
  );
}
