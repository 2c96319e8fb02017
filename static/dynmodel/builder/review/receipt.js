import { api } from "../api.js";
import { config } from "../config.js";
import { element } from "../dom.js";

/** Links to the screens of the entities that a version touched. */
export async function screenLinks(versionNumber) {
  const { links } = await api("GET", `${config.page}screens/?version=${versionNumber}`);
  return element(
    "div",
    { className: "buttons" },
    links.map(({ label, url }) => element("a", { href: url, className: "plain" }, label)),
  );
}
