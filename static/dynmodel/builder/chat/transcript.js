import { api } from "../api.js";
import { config } from "../config.js";
import { byId, element, fill, when } from "../dom.js";
import { reporting, userAction } from "../notices.js";
import { screenLinks } from "../review/receipt.js";
import { answerCard } from "./answer.js";
import { keepRunButton } from "./keep-run.js";
import { planText } from "./plan.js";
import { stepList } from "./steps.js";
import { markdown, plainText, prepareMarkdown } from "./text.js";

export const PAGE_SIZE = 50;
const MODELS_OWN = ["ANSWERED", "OUT_OF_SCOPE", "NEEDS_INPUT"];
const MAX_RECORD_PAGES = 10;

/** The messages of one conversation, from some page up to the last. */
export class Transcript {
  messages = [];
  #path = null;
  #pages = new Map();
  #items = new Map();
  #copy;

  constructor(copy) {
    this.#copy = copy;
    byId("earlier").onclick = userAction(async () => {
      const anchor = byId("messages").firstElementChild;
      await this.load(this.#path, Math.min(...this.#pages.keys()) - 1);
      anchor.scrollIntoView();
      if (byId("earlier").hidden) byId("transcript").focus();
    });
    // It stays at the end for as long as the reader is there.
    const region = byId("transcript");
    let isAtEnd = true;
    let lastTop = 0;
    region.addEventListener("scroll", () => {
      const isNearEnd = region.scrollHeight - region.scrollTop - region.clientHeight < 40;
      if (isNearEnd || region.scrollTop < lastTop) isAtEnd = isNearEnd;
      lastTop = region.scrollTop;
    });
    const follow = () => isAtEnd && this.messages.length && (region.scrollTop = region.scrollHeight);
    const observer = new ResizeObserver(follow);
    for (const part of [region, ...region.children]) observer.observe(part);
    this.stayAtEnd = (wanted = true) => {
      isAtEnd = wanted;
      follow();
    };
  }

  /** Full pages never change, so they are read once. */
  async load(path, firstPage = null) {
    if (path !== this.#path) [this.#path, this.#pages, this.#items] = [path, new Map(), new Map()];
    const pages = this.#pages;
    const read = async (number) => {
      const page = await api("GET", `${path}messages/?size=${PAGE_SIZE}&page=${number}`);
      if (page.results.length > (pages.get(number)?.length ?? 0)) pages.set(number, page.results);
      return page;
    };
    if (path) {
      const known = Math.max(...pages.keys(), firstPage ?? 1);
      const wasEmpty = !pages.size;
      const last = Math.max(Math.ceil((await read(known)).count / PAGE_SIZE), 1);
      const first = firstPage ?? (wasEmpty ? Math.max(last - 1, 1) : Math.min(...pages.keys()));
      if (known < first) pages.delete(known);
      for (let number = first; number <= last; number += 1) {
        if (number !== known && pages.get(number)?.length !== PAGE_SIZE) await read(number);
      }
    }
    const messages = [...pages.keys()].sort((a, b) => a - b).flatMap((number) => pages.get(number));
    await prepareMarkdown(messages.filter(({ outcome }) => MODELS_OWN.includes(outcome)).map(({ content }) => content));
    if (pages !== this.#pages) return;
    this.messages = messages;
    byId("welcome").hidden = messages.length > 0;
    byId("earlier").hidden = !messages.length || pages.has(1);
    const items = messages.map((message) => this.#items.get(message.id) ?? this.#item(message));
    const list = byId("messages");
    if (list.firstElementChild === items[0]) list.append(...items.slice(list.children.length));
    else fill(list, items);
  }

  /** The item of the run's reply, if its page is loaded. */
  replyOf(runId) {
    return this.#items.get(this.messages.find(({ role, run_id }) => role === "ASSISTANT" && run_id === runId)?.id);
  }

  showRun(runId) {
    const items = this.messages.filter(({ run_id }) => run_id === runId).map(({ id }) => this.#items.get(id));
    this.stayAtEnd(false);
    for (const item of items) item.classList.add("linked");
    items[0]?.scrollIntoView();
  }

  showLastPlan() {
    const reply = this.messages.findLast(({ outcome }) => outcome === "DRAFT_READY");
    if (!reply) return;
    this.replyOf(reply.run_id).querySelector("details").open = true;
    this.showRun(reply.run_id);
  }

  #item(message) {
    const { id, role, outcome, content, actor, created_date } = message;
    const speaker = role === "ASSISTANT" ? gettext("Agent") : (actor ?? gettext("Someone"));
    const item = element(
      "li",
      {
        className: `message ${role} ${outcome ? `outcome-${outcome}` : ""}`,
        title: `${speaker}, ${when(created_date)}`,
      },
      element("span", { className: "visually-hidden" }, `${speaker}: `),
      role === "USER"
        ? element("p", { className: "prose" }, content)
        : (MODELS_OWN.includes(outcome) ? markdown : plainText)(content),
      outcome === "ANSWERED" && answerCard(message.run_id, this.#copy),
      role === "ASSISTANT" && this.#runDetails(message),
    );
    const version = role === "SYSTEM" && content.match(/^Published version (\d+)\./)?.[1];
    if (version)
      screenLinks(version).then(
        (links) => item.append(links),
        () => {},
      );
    this.#items.set(id, item);
    return item;
  }

  #runDetails({ run_id }) {
    const path = `${this.#path}runs/${run_id}/`;
    const body = element("div");
    const open = async () => {
      const records = [];
      for (let page = 1, count = 1; records.length < count && page <= MAX_RECORD_PAGES; page += 1) {
        const found = await api("GET", `${path}history/?size=200&page=${page}`);
        records.push(...found.results);
        count = found.count;
      }
      const link = element("a", { href: `${config.page}?run=${run_id}` }, gettext("Link to this run"));
      const trace = element("a", { href: `${config.runs}${run_id}/change/` }, gettext("Trace and verdicts"));
      const plan = records.find(({ type }) => type === "PlanProposed")?.payload.plan;
      if (plan) await prepareMarkdown([plan.summary]);
      const card = plan && element("div", { className: "card" }, planText(plan));
      fill(body, card, stepList(records), element("div", { className: "buttons" }, link, trace, keepRunButton(run_id)));
    };
    const ontoggle = reporting(({ target }) => target.open && !body.firstChild && open());
    return element("details", { ontoggle }, element("summary", {}, gettext("Steps")), body);
  }
}
