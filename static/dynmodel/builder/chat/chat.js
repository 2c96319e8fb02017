import { api, mayPass } from "../api.js";
import { config, kept } from "../config.js";
import { byId, fill } from "../dom.js";
import { button, refusal, reporting, showProblem, userAction } from "../notices.js";
import { approvalMode, setUpComposer } from "./composer.js";
import { setUpConversations } from "./conversations.js";
import { LiveRun } from "./live-run.js";
import { planCard, unexecutedPlanCard } from "./plan.js";
import { prepareMarkdown } from "./text.js";
import { PAGE_SIZE, Transcript } from "./transcript.js";
import { UndoCard } from "./undo-card.js";

const KEEP_ALIVE_MILLISECONDS = Math.min(30_000, (config.idleSeconds * 1000) / 3);
const RETRY_MILLISECONDS = 1500;

/** The conversation. What it shows is always read from the server, so a reload loses nothing. Fires "change" and "sent". */
export class Chat extends EventTarget {
  #copy;
  #drafts;
  #transcript;
  #run = new LiveRun();
  #lastOpen = kept("conversation", "sessionStorage");
  #unexecutedCard = byId("unexecuted-plan");
  #undoCard;
  #conversation = null;
  #state = {};
  #loads = 0;
  #retry = null;

  constructor(copy, drafts) {
    super();
    this.#copy = copy;
    this.#drafts = drafts;
    this.#transcript = new Transcript(copy);
    this.#undoCard = new UndoCard(copy);
    setUpComposer((text, onTaken) => this.#send(text, this.#state.question, onTaken));
    setUpConversations((id) => this.#open(id));
    byId("stop").onclick = userAction(() => api("POST", `${this.#runPath}cancel/`));
    // Reading the state keeps the session open, and brings in what another tab has done.
    const refresh = reporting(() => this.#conversation && this.#load());
    setInterval(refresh, KEEP_ALIVE_MILLISECONDS);
    document.addEventListener("visibilitychange", () => document.hidden || refresh());
  }

  get stage() {
    return (
      { planning: "plan", waiting: "plan", drafting: "draft" }[this.#run.phase] ??
      (this.#drafts.isOffering ? "draft" : null)
    );
  }

  get #path() {
    return this.#conversation && `conversations/${encodeURIComponent(this.#conversation)}/`;
  }

  get #runPath() {
    return `${this.#path}runs/${this.#state.run_id}/`;
  }

  async start() {
    const query = new URLSearchParams(location.search);
    const run = query.get("run");
    try {
      if (query.has("proposal")) return await this.#openProposal(query.get("proposal"));
      if (!run) return await this.#open(query.get("conversation") ?? this.#lastOpen.get());
      const found = await api("GET", `runs/${encodeURIComponent(run)}/location/?message_page_size=${PAGE_SIZE}`);
      await this.#open(found.conversation_id, found.message_page);
      this.#transcript.showRun(run);
    } catch (error) {
      if (error.code !== "NOT_FOUND") throw error;
      await this.#open(null);
      showProblem(refusal(gettext("That conversation does not exist, so this is a new one.")));
    }
  }

  /** A new request, even while the agent has a question open. */
  send(text) {
    return this.#send(text, null);
  }

  /** With no conversation to keep it, the receipt is shown until the next message. */
  async recordPublication({ publication, receipt }) {
    if (!this.#conversation) {
      fill(byId("passing-receipt"), receipt);
      byId("passing-receipt").hidden = false;
      byId("passing-receipt").scrollIntoView();
      return;
    }
    await api("POST", `${this.#path}publications/`, publication);
    await this.#load();
  }

  /** The link that an assistant gives for its draft. */
  async #openProposal(conversation) {
    await this.#open(conversation);
    this.#transcript.showLastPlan();
    await this.#drafts.openProposal(this.#path, this.#transcript.messages);
  }

  async #open(conversation, firstPage = null) {
    this.#select(conversation);
    this.#run.stop();
    this.#state = {};
    await this.#load(firstPage);
    this.#transcript.stayAtEnd();
  }

  #select(conversation) {
    this.#conversation = conversation;
    this.#lastOpen.set(conversation);
    byId("passing-receipt").hidden = true;
    const address = new URL(location);
    address.searchParams.delete("run");
    address.searchParams.delete("proposal");
    if (conversation) address.searchParams.set("conversation", conversation);
    else address.searchParams.delete("conversation");
    history.replaceState(null, "", address);
  }

  async #send(text, question, onTaken = () => {}) {
    await this.#copy.catchUp();
    const { snapshot, history } = this.#copy;
    const body = { plan_approval_mode: approvalMode(), editor_snapshot: snapshot, editor_history: history.recent };
    let run;
    try {
      run = question
        ? await api("POST", `${this.#runPath}answer/`, { ...body, request_id: question.request_id, answer: text })
        : await api("POST", "runs/", { ...body, text, conversation_id: this.#conversation, allow_editor_change: true });
    } catch (error) {
      if (!mayPass(error)) await this.#load();
      throw error;
    }
    onTaken();
    this.#drafts.expect(run.run_id);
    this.#select(run.conversation_id);
    this.dispatchEvent(new Event("sent"));
    this.#transcript.stayAtEnd();
    await this.#load();
  }

  async #load(firstPage = null) {
    const load = ++this.#loads;
    const path = this.#path;
    clearTimeout(this.#retry);
    try {
      // The state comes first, so that the messages are at least as new as it is.
      const [state, about] = path ? await Promise.all([api("GET", `${path}state/`), api("GET", path)]) : [{}, {}];
      if (load !== this.#loads) return;
      await this.#transcript.load(path, firstPage);
      if (state.unexecuted_plan) await prepareMarkdown([state.unexecuted_plan.summary]);
      if (load !== this.#loads) return;
      byId("chat-title").textContent = byId("chat-title").title = about.title ?? gettext("New conversation");
      this.#show(state);
      await this.#drafts.receive(path, state, this.#transcript.messages);
    } catch (error) {
      if (mayPass(error))
        this.#retry = setTimeout(
          reporting(() => this.#load(firstPage)),
          RETRY_MILLISECONDS,
        );
      throw error;
    }
  }

  #show(state) {
    this.#state = state;
    const { question, status } = state;
    const choose = (text) => button(text, () => this.#send(text, question), { "data-key": `option:${text}` });
    fill(byId("options"), question?.options.map(choose));
    this.#undoCard.show(state.undo, this.#runPath);
    byId("expired").hidden = !this.#conversation || Boolean(state.run_id);
    if (status !== "RUNNING" && status !== "WAITING") {
      if (this.#run.id) byId("announcer").textContent = this.#transcript.messages.at(-1)?.content.slice(0, 300);
      this.#run.stop();
      this.#showPhase();
    } else if (this.#run.id !== state.run_id) {
      this.#run.follow(this.#runPath, state, {
        onChange: reporting(() => this.#showPhase()),
        onEnd: reporting(({ code }) => {
          if (code) this.#run.stop();
          return this.#load();
        }),
        onDrop: reporting(() => this.#load()),
      });
    }
    this.#showUnexecutedPlan();
  }

  #showUnexecutedPlan() {
    const { unexecuted_plan: plan, unexecuted_run_id: id } = this.#state;
    const path = `${this.#path}runs/${id}/`;
    const cancel = async () => {
      await api("POST", `${path}cancel/`);
      await this.#load();
    };
    const card = this.#unexecutedCard;
    const isShown = Boolean(plan) && [null, "planning"].includes(this.#run.phase);
    // It stands at its own run's reply, since at the end a long plan would push the newest reply out of sight.
    const reply = isShown && this.#transcript.replyOf(id);
    if (!reply) byId("earlier").after(card);
    else if (card.parentNode !== reply) reply.append(card);
    // Drawing the same card again would take away the reader's selection.
    if (isShown && card.dataset.run === id) return;
    card.dataset.run = isShown ? id : "";
    fill(card, isShown && unexecutedPlanCard(plan, cancel));
    card.hidden = !isShown;
  }

  async #showPhase() {
    const { phase, plan } = this.#run;
    byId("send").disabled = phase === "planning" || phase === "drafting";
    this.#showUnexecutedPlan();
    this.dispatchEvent(new Event("change"));
    if (plan) await prepareMarkdown([plan.summary]);
    if (plan !== this.#run.plan) return;
    const post =
      (action, path = this.#runPath) =>
      () =>
        api("POST", `${path}${action}/`);
    fill(byId("plan"), plan && planCard(plan, { approve: post("approve"), cancel: post("cancel") }));
    byId("plan").hidden = !plan;
    if (plan) byId("announcer").textContent = `${gettext("A plan is waiting for your approval:")} ${plan.title}`;
  }
}
