import { api, mayPass } from "../api.js";
import { config } from "../config.js";
import { sameSnapshot } from "../copy/store.js";
import { byId, element, fill, format } from "../dom.js";
import { describeLoad, rowCount } from "../import/summary.js";
import { notice, refusal, reporting, userAction } from "../notices.js";
import { accessTable } from "./access.js";
import { consentTo, diffLine, findingCard } from "./findings.js";
import { expectJob, isModelChanging, jobs } from "../../jobs.js";
import { publishEnded } from "../../publish-progress.js";
import { screenLinks, undoLink } from "./receipt.js";
import { addedWith, sampleCount, samplesReceipt, showSamples } from "./samples.js";

/** Shows what the working copy would do, and publishes exactly the text that it has shown. Fires "change" and "published". */
export class Review extends EventTarget {
  #copy;
  #tabs;
  #importer;
  #actions;
  #shown = null;
  #accepted = new Set();
  #isReviewing = false;
  #isOutdated = false;
  #isPublishing = false;
  #sent = null;

  constructor(copy, tabs, importer, actions) {
    super();
    [this.#copy, this.#tabs, this.#importer, this.#actions] = [copy, tabs, importer, actions];
    importer.addEventListener("change", () => this.#update());
    copy.addEventListener("change", () => this.#update());
    copy.addEventListener("lock", () => this.#update());
    copy.addEventListener(
      "settled",
      reporting(() => this.#refresh()),
    );
    jobs.addEventListener(
      "ended",
      reporting(() => this.#isPublishing || copy.settle()),
    );
    jobs.addEventListener("change", () => this.#update());
    tabs.addEventListener("show", () => this.#update());
    byId("open-review").onclick = () => tabs.show("review", { focus: true });
    byId("review-again").onclick = userAction(() => copy.settle());
    byId("publish").onclick = userAction(() => copy.whileLocked(() => this.#publish()));
  }

  get isCurrent() {
    return Boolean(this.#shown) && this.#copy.isSettled && sameSnapshot(this.#shown.snapshot, this.#copy.snapshot);
  }

  get findings() {
    return this.#shown?.review.findings ?? [];
  }

  get hasChanges() {
    return Boolean(this.#shown?.review.has_changes);
  }

  get hasPublished() {
    return !byId("receipt").hidden;
  }

  get #questions() {
    return this.findings.filter(({ severity }) => severity === "confirm");
  }

  forgetReceipt() {
    byId("receipt").hidden = true;
  }

  /** One review at a time, since one of a large table takes a while. */
  async #refresh() {
    this.#isOutdated = true;
    if (this.#isReviewing) return;
    this.#isReviewing = true;
    try {
      while (this.#isOutdated && this.#copy.isSettled) {
        this.#isOutdated = false;
        const { snapshot, outline } = this.#copy;
        const [review] = await Promise.all([api("POST", "model/review/", snapshot), this.#importer.resume()]);
        const outcome = isStale(review) ? await api("POST", "model/publish/outcome/", snapshot) : null;
        if (!sameSnapshot(snapshot, this.#copy.snapshot)) continue;
        // A publish of sample records alone makes no version, so only the review tells that it has happened.
        const hasAddedSamples = !outcome && review.samples?.added && !review.has_changes;
        const published = hasAddedSamples ? snapshot.baseline_version_id : outcome?.version_id;
        if (!published) this.#show(snapshot, outline, review, outcome);
        else if (!this.#isPublishing) await this.#finishLate(snapshot, published);
      }
    } catch (error) {
      if (mayPass(error)) this.#copy.settleIn();
      throw error;
    } finally {
      this.#isReviewing = false;
    }
  }

  #show(snapshot, outline, review, outcome) {
    this.#shown = { snapshot, review, outcome };
    if (review.has_changes) this.forgetReceipt();
    const present = new Set(this.#questions.map(consentTo));
    this.#accepted = new Set([...this.#accepted].filter((each) => present.has(each)));
    const card = (finding) =>
      findingCard(finding, {
        accepted: this.#accepted.has(consentTo(finding)),
        onAccept: (isAccepted) => {
          this.#accepted[isAccepted ? "add" : "delete"](consentTo(finding));
          this.#update();
        },
        showLine: this.#actions.showLine,
        edit: this.#actions.edit,
        // The agent cannot start from a text that cannot be read.
        ask: outline.document && this.#actions.ask,
      });
    const isAdvice = ({ severity }) => severity === "advice";
    fill(
      byId("findings"),
      review.findings.filter((each) => !isAdvice(each) && each.code !== "STALE_BASELINE").map(card),
    );
    fill(byId("advice"), review.findings.filter(isAdvice).map(card));
    fill(
      byId("changes"),
      review.changes.map(({ kind, message }) => element("li", { className: kind }, message)),
    );
    showSamples(review.samples, this.#copy);
    fill(byId("access"), review.access.map(accessTable));
    byId("review-access").hidden = !review.access.length;
    fill(byId("diff"), outline.diff.map(diffLine));
    byId("review-changes").hidden = !review.changes.length;
    this.#update();
  }

  #update() {
    const review = this.#shown?.review;
    const errors = this.findings.filter(({ severity }) => severity === "error").length;
    const open = this.#questions.filter((finding) => !this.#accepted.has(consentTo(finding))).length;
    const isShown = this.#tabs.current === "review";
    byId("review-status").textContent = this.isCurrent
      ? statusOf(review, this.#shown.outcome, open, this.#importer.hasQuestions)
      : gettext("Checking against your records…");
    if (isModelChanging()) byId("review-status").textContent = gettext("Publishing…");
    byId("review").ariaBusy = !this.isCurrent;
    Object.assign(byId("review-count"), {
      hidden: !this.hasChanges,
      className: `badge ${errors ? "removed" : open ? "changed" : "added"}`,
      textContent: errors
        ? format(ngettext("%(errors)s error", "%(errors)s errors", errors), { errors })
        : review && review.changes.length + Math.sign(review.samples?.count ?? 0),
    });
    byId("open-review").hidden = isShown || !this.hasChanges;
    byId("publish").hidden = byId("review-again").hidden = !isShown;
    const isReady = this.isCurrent && review.valid && review.has_changes && !open && !this.#importer.hasQuestions;
    const { rows } = this.#importer;
    byId("publish").disabled = !isReady || this.#copy.isLocked || isModelChanging();
    byId("publish").textContent = publishLabel(rows, review);
    this.dispatchEvent(new Event("change"));
  }

  async #publish() {
    const { snapshot } = this.#shown;
    const confirm = this.#questions.map(({ id, rows }) => ({ id, rows: rows ?? null }));
    byId("review").focus();
    byId("review-status").textContent = gettext("Publishing…");
    this.#sent = snapshot;
    this.#isPublishing = true;
    try {
      const result = await this.#send({ ...snapshot, confirm });
      if (result) await this.#finish(snapshot, result);
    } catch (error) {
      this.#isPublishing = false;
      // The records or the live model have changed since the review, or the answer was lost. A new review tells which.
      await this.#copy.settle().catch(() => {});
      if (error.code !== "STALE_BASELINE") throw error;
    } finally {
      this.#isPublishing = false;
    }
  }

  async #send(body) {
    const progressUrl = `${config.api}model/progress/`;
    const stopFollowing = expectJob();
    try {
      if (await this.#importer.resume()) {
        throw refusal(gettext("The import has changed since the review, so nothing was published now."));
      }
      return await (this.#importer.isActive ? this.#importer.apply(body) : api("POST", "model/publish/", body));
    } catch (error) {
      // A proxy may have given up on a publish that is still running.
      if (error.isOffline) await publishEnded(progressUrl);
      throw error;
    } finally {
      stopFollowing();
    }
  }

  /** For a text that this user turns out to have published already. */
  #finishLate(snapshot, version_id) {
    return this.#copy.whileLocked(async () => {
      notice("problem");
      await this.#finish(snapshot, (await this.#importer.resultOf(version_id)) ?? { version_id });
    });
  }

  async #finish(snapshot, result) {
    const sampled = this.#shown?.review.samples?.tables.map(({ entity }) => entity) ?? [];
    const samples = result.samples ?? (await addedWith(snapshot));
    const isNewVersion = result.version_id !== snapshot.baseline_version_id;
    await this.#copy.startAfresh();
    const { number } = await api("GET", `model/versions/${result.version_id}/`);
    const text =
      result.version_id === this.#copy.live.baseline_version_id
        ? gettext("Version %(number)s is live.")
        : gettext("Your edits were published as version %(number)s.");
    const heading = element("strong", {}, format(text, { number }));
    const undo = result.loaded?.some(({ rows }) => rows > 0) && undoLink(result.change_set);
    const load = result.loaded && describeLoad(result);
    const links = await screenLinks(number, isNewVersion ? [] : sampled);
    const added = samples && samplesReceipt(samples);
    fill(byId("receipt"), (isNewVersion || !added) && element("p", {}, heading), load, added, links, undo);
    byId("receipt").hidden = false;
    // The page that has sent the publish is the one to note it in its conversation.
    if (!sameSnapshot(snapshot, this.#sent) || !isNewVersion) return this.#update();
    const publication = { baseline_version_id: snapshot.baseline_version_id, published_version_id: result.version_id };
    const receipt = [...byId("receipt").cloneNode(true).children];
    this.dispatchEvent(new CustomEvent("published", { detail: { publication, receipt } }));
  }
}

function publishLabel(rows, review) {
  if (rows) return format(gettext("Publish and load %(rows)s"), { rows: rowCount(rows) });
  if (!review?.samples?.count) return gettext("Publish");
  const text = review.changes.length ? gettext("Publish and add %(samples)s") : gettext("Add %(samples)s");
  return format(text, { samples: sampleCount(review.samples.count) });
}

const isStale = ({ findings }) => findings.some(({ code }) => code === "STALE_BASELINE");

/** `outcome` is null unless the baseline is stale. */
function statusOf({ valid, has_changes, findings }, outcome, open, hasQuestions) {
  if (outcome?.others_published) return gettext("Someone else has published since you began these edits.");
  if (outcome) return gettext("You have published a newer version since you began these edits.");
  if (!valid) return gettext("This cannot be published yet.");
  if (hasQuestions) return gettext("The import needs an answer from you.");
  if (!has_changes) return gettext("There is nothing to publish.");
  if (open && findings.every(({ severity, code }) => severity !== "confirm" || code === "ACCESS_WIDENS")) {
    return gettext("This widens access. Accept each effect to publish it.");
  }
  if (open && findings.every(({ severity, code }) => severity !== "confirm" || code === "SENDS_DATA_OUT")) {
    return gettext("This sends data out. Accept each effect to publish it.");
  }
  return open
    ? gettext("This changes existing data. Accept each effect to publish it.")
    : gettext("This is ready to publish.");
}
