import { api } from "../api.js";
import { config } from "../config.js";
import { element } from "../dom.js";

/** A link to the admin's preview of taking an import's rows out again. The published entities stay. */
export function undoLink(changeSet) {
  const href = `${config.page}../dyn/_changes/${changeSet}/undo/`;
  return element("p", {}, element("a", { href, className: "plain" }, gettext("Undo the import of the rows")));
}

/** Links to the screens of the entities that a version touched. */
export async function screenLinks(versionNumber) {
  const { links } = await api("GET", `${config.page}screens/?version=${versionNumber}`);
  return element(
    "div",
    { className: "buttons" },
    links.map(({ label, url }) => element("a", { href: url, className: "plain" }, label)),
  );
}
