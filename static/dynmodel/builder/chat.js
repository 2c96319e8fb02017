import { api, followRun } from "./api.js";
import { button, byId, element, reporting, showProblem, userAction } from "./dom.js";

const PAGE_SIZE = 200;
const MAX_REPLAYED = 200;
const KEEP_ALIVE_MILLISECONDS = 60_000;
const LAST_OPEN = "dynmodel-conversation";

/** The conversation. What it shows is always read from the server, so a reload loses nothing. */
export class Chat {
  #editor;
  #drafts;
  #conversation = new URLSearchParams(location.search).get("conversation") ?? (sessionStorage.getItem(LAST_OPEN) || null);
  #state = {};
  #stopFollowing = () => {};
  #loads = 0;

  constructor(editor, drafts) {
    this.#editor = editor;
    this.#drafts = drafts;
    byId("composer").addEventListener("submit", userAction(async (event) => {
      event.preventDefault();
      if (!byId("send").disabled) await this.#send(byId("message").value);
    }));
    byId("message").addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("composer").requestSubmit();
    });
    byId("conversations").addEventListener("change", userAction((event) => this.open(event.target.value || null)));
    byId("stop").addEventListener("click", userAction(() => api("POST", `${this.#runPath}cancel/`)));
    setInterval(() => this.#conversation && api("POST", `${this.#path}touch/`).catch(() => {}), KEEP_ALIVE_MILLISECONDS);
  }

  get #path() {
    return `conversations/${encodeURIComponent(this.#conversation)}/`;
  }

  get #runPath() {
    return `${this.#path}runs/${this.#state.run_id}/`;
  }

  async open(conversation = this.#conversation) {
    this.#select(conversation);
    try {
      await this.#load();
    } catch (error) {
      if (error.code !== "NOT_FOUND" || !conversation) throw error;
      await this.open(null);
      throw new Error(gettext("That conversation does not exist, so this is a new one."));
    }
  }

  async recordPublication(publication) {
    if (!this.#conversation) return;
    await api("POST", `${this.#path}publications/`, publication);
    await this.#load();
  }

  #select(conversation) {
    this.#conversation = conversation;
    sessionStorage.setItem(LAST_OPEN, conversation ?? "");
    history.replaceState(null, "", conversation ? `?conversation=${encodeURIComponent(conversation)}` : location.pathname);
  }

  async #send(text) {
    const { question } = this.#state;
    byId("send").disabled = true;
    let run;
    try {
      await this.#editor.catchUp();
      const body = { plan_approval_mode: "MANUAL", editor_snapshot: this.#editor.snapshot };
      run = question
        ? await api("POST", `${this.#runPath}answer/`, { ...body, request_id: question.request_id, answer: text })
        : await api("POST", "runs/", { ...body, text, conversation_id: this.#conversation });
    } catch (error) {
      byId("send").disabled = false;
      if (error.code) await this.#load();
      throw error;
    }
    if (byId("message").value === text) byId("message").value = "";
    this.#select(run.conversation_id);
    await this.#load();
  }

  /** Draws the conversation as the server has it. */
  async #load() {
    const load = ++this.#loads;
    this.#stopFollowing();
    // The state comes first, so that the messages are at least as new as it is.
    const state = this.#conversation ? await api("GET", `${this.#path}state/`) : {};
    const [messages, conversations] = await Promise.all([this.#latestMessages(), api("GET", "conversations/")]);
    if (load !== this.#loads) return;
    await this.#drafts.receive(this.#path, state);
    if (load !== this.#loads) return;
    this.#state = state;
    this.#showConversations(conversations.results);
    byId("welcome").hidden = messages.length > 0;
    byId("messages").replaceChildren(
      ...messages.map(({ role, outcome, content }) => element("li", { className: `${role} ${outcome ?? ""}` }, content)),
    );
    byId("options").replaceChildren(...(state.question?.options ?? []).map((text) => button(text, () => this.#send(text))));
    this.#showPlan(state.plan);
    this.#showActivity(state.status === "RUNNING" ? gettext("Working…") : null);
    if (state.status === "RUNNING" || state.status === "WAITING") this.#follow(state);
  }

  async #latestMessages() {
    if (!this.#conversation) return [];
    const page = (number) => api("GET", `${this.#path}messages/?size=${PAGE_SIZE}&page=${number}`);
    const first = await page(1);
    const last = Math.ceil(first.count / PAGE_SIZE);
    if (last <= 1) return first.results;
    return (await Promise.all([page(last - 1), page(last)])).flatMap(({ results }) => results);
  }

  /** Earlier events are read again only for the part of the reply that has been written so far. */
  #follow({ status, first_sequence, last_sequence }) {
    const after = status === "RUNNING" ? Math.max(first_sequence - 1, last_sequence - MAX_REPLAYED, 0) : last_sequence;
    const reply = element("li", { className: "writing" });
    this.#stopFollowing = followRun(this.#runPath, after, reporting(async ({ code, message, sequence, type, payload }) => {
      if (code) {
        showProblem(message);
        if (code !== "PERMISSION_DENIED") await this.#load();
      } else if (type === "TextChunk" || type === "TextReset") {
        reply.textContent = type === "TextChunk" ? reply.textContent + payload.text : "";
        if (reply.textContent) byId("messages").append(reply);
        else reply.remove();
        scrollToEnd();
      } else if (sequence <= last_sequence) {
        return;
      } else if (type === "PlanProposed") {
        this.#showActivity(null);
        this.#showPlan(payload.plan);
      } else if (type === "RunCompleted") {
        await this.#load();
      } else if (activityOf(type, payload)) {
        this.#showPlan(null);
        this.#showActivity(activityOf(type, payload));
      }
    }));
  }

  #showConversations(conversations) {
    const options = conversations.map(({ id, title }) => new Option(title, id));
    if (this.#conversation && !conversations.some(({ id }) => id === this.#conversation)) {
      options.push(new Option(gettext("This conversation"), this.#conversation));
    }
    byId("conversations").replaceChildren(new Option(gettext("New conversation"), ""), ...options);
    byId("conversations").value = this.#conversation ?? "";
  }

  #showPlan(plan) {
    byId("plan").hidden = !plan;
    if (!plan) return;
    const runPath = this.#runPath;
    byId("plan").replaceChildren(
      element("h3", {}, plan.title),
      element("p", {}, plan.summary),
      element("ol", {}, ...plan.steps.map(stepItem)),
      ...plan.warnings.map((warning) => element("p", { className: "warning" }, warning)),
      element(
        "div",
        { className: "buttons" },
        button(gettext("Approve"), () => api("POST", `${runPath}approve/`), "button default"),
        button(gettext("Cancel"), () => api("POST", `${runPath}cancel/`)),
      ),
    );
    scrollToEnd();
  }

  #showActivity(text) {
    byId("activity").hidden = !text;
    byId("activity-text").textContent = text;
    byId("send").disabled = Boolean(text);
    scrollToEnd();
  }
}

function stepItem({ label, destructive, rows }) {
  if (!destructive) return element("li", {}, label);
  const mark = interpolate(ngettext("Affects %s record", "Affects %s records", rows), [rows.toLocaleString()]);
  return element("li", {}, label, " ", element("strong", { className: "destructive" }, mark));
}

function activityOf(type, payload) {
  return {
    PlanningStarted: gettext("Planning…"),
    PlanningRepairStarted: gettext("Correcting the plan…"),
    PlanApproved: gettext("Making the draft…"),
    StepStarted: payload.label,
    VerificationStarted: gettext("Checking the draft…"),
  }[type];
}

function scrollToEnd() {
  byId("transcript").scrollTop = byId("transcript").scrollHeight;
}
