// Only a language model's words are Markdown. Ours may quote a label, which must stay as it was typed.

import { api } from "../api.js";
import { config } from "../config.js";
import { element, fill } from "../dom.js";

const TAGS = new Set("p h3 ul ol li em strong s code pre blockquote hr br a table thead tbody tr th td".split(" "));
const MAX_BATCH = 200;
const trees = new Map();

/** Paragraphs, and lists whose lines start with a dash. */
export function plainText(text) {
  return text.split(/\n{2,}/).map((block) => {
    const lines = block.split("\n");
    if (!lines.every((line) => line.startsWith("- "))) return element("p", { className: "prose" }, block);
    return element(
      "ul",
      {},
      lines.map((line) => element("li", {}, line.slice(2))),
    );
  });
}

/** Has the server parse those of the texts that `markdown` does not know yet. If it cannot, they stay plain. */
export async function prepareMarkdown(texts) {
  const wanted = config.hasLanguageModel ? texts.filter((text) => !trees.has(text)).slice(-MAX_BATCH) : [];
  if (!wanted.length) return;
  const parsed = await parse(wanted);
  for (const [index, tree] of parsed.entries()) trees.set(wanted[index], tree);
}

const parse = (texts) => api("POST", `${config.page}markdown/`, { texts }).catch(() => []);

export const markdown = (text) => (trees.has(text) ? build(trees.get(text)) : plainText(text));

function build(items) {
  return items.map((item) => {
    if (typeof item === "string") return item;
    const link = item.href ? { href: item.href, title: item.href, target: "_blank", rel: "noopener noreferrer" } : {};
    return element(TAGS.has(item.tag) ? item.tag : "span", { ...link, start: item.start }, build(item.children));
  });
}

/** A reply that is still being written. One request is under way at a time, for the newest text. */
export class GrowingText {
  #node;
  #text = "";
  #isParsing = false;

  constructor(node) {
    this.#node = node;
  }

  async add(more) {
    this.#text += more;
    if (this.#isParsing) return;
    this.#isParsing = true;
    for (let shown = ""; this.#text && shown !== this.#text;) {
      shown = this.#text;
      const [tree] = config.hasLanguageModel ? await parse([shown]) : [];
      if (!this.#text.startsWith(shown)) continue;
      fill(this.#node, tree ? build(tree) : plainText(shown));
      this.#node.hidden = false;
    }
    this.#isParsing = false;
  }

  clear() {
    this.#text = "";
    this.#node.hidden = true;
  }
}
