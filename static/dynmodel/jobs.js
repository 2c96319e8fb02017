// Shows the publishes, restores and imports that are at work, wherever they were started, and cancels them.
import { describe } from "./publish-progress.js";

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {"publish" | "restore" | "import" | "import_into" | "preview"} kind
 * @property {string | null} author
 * @property {string | null} entity
 * @property {string} started_date
 * @property {"RUNNING" | "SUCCEEDED" | "FAILED" | "CANCELLED" | "INTERRUPTED"} status
 * @property {{stage: string, subject: string, fraction: number | null}} progress
 * @property {{done: number, total: number | null} | null} rows
 * @property {boolean} is_cancelling
 * @property {boolean} is_committing
 * @property {boolean} is_answered
 */

const POLL_MILLISECONDS = 700;
const DISMISSED = "dynmodel-dismissed-job";

const panel = /** @type {HTMLElement} */ (document.getElementById("jobs"));
const template = /** @type {HTMLTemplateElement} */ (panel.querySelector("template"));
const { url = "", csrf = "", csrfCookie = "", user = "" } = panel.dataset;

/** @type {Map<string, HTMLElement>} */
const cards = new Map();
/** Those that this page did not start and has seen at work. No answer tells it how they end. */
const watched = new Set();
let ownRequests = 0;
let timer = 0;
let looks = 0;

/** Fires "ended" when a job that it shows has ended, and "change" when `isModelChanging` has changed. */
export const jobs = new EventTarget();
let isChanging = false;
export const isModelChanging = () => isChanging;

/** @param {Job} job */
function title({ kind, author, entity }) {
  const what = {
    publish: gettext("Publish"),
    restore: gettext("Restore"),
    import: gettext("Import"),
    import_into: interpolate(gettext("Import into %(entity)s"), { entity }, true),
    preview: interpolate(gettext("Preview of an import into %(entity)s"), { entity }, true),
  }[kind];
  const text = author ? gettext("%(what)s, started by %(author)s") : gettext("%(what)s, started by a command");
  return interpolate(text, { what, author }, true);
}

/** @param {Job} job */
function statusOf({ status, progress, rows, is_cancelling, is_committing }) {
  if (status === "SUCCEEDED") return gettext("It has finished.");
  if (status === "CANCELLED") return gettext("It was cancelled, and nothing was changed.");
  if (status === "FAILED") return gettext("It did not go through, and nothing was changed. Try it again to see why.");
  if (status === "INTERRUPTED") {
    return is_committing
      ? gettext("It was interrupted in its last step. Either all of it was saved or none, so check which.")
      : gettext("It was interrupted, and nothing was changed.");
  }
  if (is_cancelling) return gettext("Cancelling…");
  if (is_committing) return gettext("Saving…");
  if (!rows?.total || progress.stage !== "writing") return describe(progress);
  const counts = { source: progress.subject, done: rows.done.toLocaleString(), total: rows.total.toLocaleString() };
  return interpolate(gettext("Loading %(source)s: %(done)s of %(total)s rows"), counts, true);
}

/**
 * @param {HTMLElement} card
 * @param {string} selector
 */
const part = (card, selector) => /** @type {HTMLButtonElement} */ (card.querySelector(selector));

/** @param {Job} job */
function newCard(job) {
  const card = /** @type {HTMLElement} */ (template.content.firstElementChild?.cloneNode(true));
  part(card, "strong").textContent = title(job);
  part(card, ".cancel").onclick = () => cancel(job, card);
  part(card, ".dismiss").onclick = () => {
    localStorage.setItem(DISMISSED, job.id);
    watched.delete(job.id);
    card.remove();
    cards.delete(job.id);
  };
  panel.append(card);
  cards.set(job.id, card);
  return card;
}

/** @param {Job} job */
function draw(job) {
  const card = cards.get(job.id) ?? newCard(job);
  const isRunning = job.status === "RUNNING";
  card.className = `job ${job.status}`;
  part(card, "[role=status]").textContent = statusOf(job);
  const bar = part(card, "progress");
  if (job.progress.fraction === null) bar.removeAttribute("value");
  else bar.setAttribute("value", String(job.progress.fraction));
  bar.hidden = part(card, ".cancel").hidden = !isRunning;
  part(card, ".cancel").disabled = job.is_cancelling || job.is_committing;
  part(card, ".dismiss").hidden = isRunning;
}

/**
 * @param {Job} job
 * @param {HTMLElement} card
 */
async function cancel(job, card) {
  if (job.author !== user && !confirm(gettext("Somebody else has started this. Cancel it?"))) return;
  part(card, ".cancel").disabled = true;
  const cookie = document.cookie.split("; ").find((each) => each.startsWith(`${csrfCookie}=`));
  const headers = { "X-CSRFToken": cookie?.split("=")[1] ?? csrf };
  // Whatever the answer, the next look tells how it stands.
  await fetch(`${url}${job.id}/cancel/`, { method: "POST", headers }).catch(() => null);
  await look();
}

/** @param {Job[]} all Newest first. */
function show(all) {
  const isUnheard = (/** @type {Job} */ job) =>
    job === all[0] && !job.is_answered && job.kind !== "preview" && localStorage.getItem(DISMISSED) !== job.id;
  const shown = all.filter((job) => job.status === "RUNNING" || watched.has(job.id) || isUnheard(job));
  for (const [id, card] of cards) {
    if (shown.some((job) => job.id === id)) continue;
    card.remove();
    cards.delete(id);
  }
  for (const job of shown) {
    const wasRunning = cards.get(job.id)?.classList.contains("RUNNING");
    if (job.status === "RUNNING" && !wasRunning && !(ownRequests && job.author === user)) watched.add(job.id);
    draw(job);
    if (wasRunning && job.status !== "RUNNING") jobs.dispatchEvent(new CustomEvent("ended", { detail: job }));
  }
  if (isChanging !== all.some((job) => job.status === "RUNNING" && !job.entity)) {
    isChanging = !isChanging;
    jobs.dispatchEvent(new Event("change"));
  }
}

async function look() {
  clearTimeout(timer);
  const number = ++looks;
  const response = await fetch(url, { cache: "no-store" }).catch(() => null);
  const page = response?.ok ? await response.json().catch(() => null) : null;
  if (number !== looks) return;
  if (page) show(page.results);
  if (ownRequests || panel.querySelector(".RUNNING")) timer = setTimeout(look, POLL_MILLISECONDS);
}

/** For a request of this page that starts a job. Returns what to call once it has been answered. */
export function expectJob() {
  ownRequests += 1;
  clearTimeout(timer);
  timer = setTimeout(look, POLL_MILLISECONDS);
  return () => {
    ownRequests -= 1;
    if (cards.size) look();
  };
}

for (const form of document.querySelectorAll("form[data-starts-job]")) {
  form.addEventListener("submit", (event) => {
    if (ownRequests) event.preventDefault();
    else expectJob();
  });
}
if ("reloads" in panel.dataset) {
  jobs.addEventListener("ended", (event) => {
    if (/** @type {CustomEvent<Job>} */ (event).detail.status === "SUCCEEDED") location.reload();
  });
}
// The Back button may bring the page back as it was left.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  ownRequests = 0;
  look();
});
addEventListener("focus", look);
look();
