import { Chat } from "./chat/chat.js";
import { Drafts } from "./chat/drafts.js";
import { setUpControls } from "./copy/controls.js";
import { watchForNewerVersions } from "./copy/newer-version.js";
import { offerProposedViews } from "./copy/proposed-views.js";
import { WorkingCopy } from "./copy/working-copy.js";
import { Diagram } from "./diagram/diagram.js";
import { byId } from "./dom.js";
import { Importer } from "./import/importer.js";
import { reporting } from "./notices.js";
import { Review } from "./review/review.js";
import { Tabs } from "./tabs.js";
import { VisualEditor } from "./visual/visual.js";
import { YamlEditor } from "./yaml.js";

const copy = new WorkingCopy();
const tabs = new Tabs();
const yaml = new YamlEditor(copy, tabs);
const drafts = new Drafts(copy, tabs);
const chat = new Chat(copy, drafts);
const importer = new Importer(copy, tabs);
const review = new Review(copy, tabs, importer, {
  showLine: (line) => yaml.showLine(line),
  ask: (text) => chat.send(text),
  edit: (operations) => visual.edit(operations),
});
const visual = new VisualEditor(copy, tabs, yaml);
new Diagram(copy, tabs, yaml);
setUpControls(copy);
watchForNewerVersions(copy, review);

function showStage() {
  const current = chat.stage ?? (review.hasChanges ? "review" : review.hasPublished ? "published" : "request");
  let isDone = true;
  for (const item of byId("stages").children) {
    isDone &&= item.dataset.stage !== current;
    item.className = isDone ? "done" : "";
    item.ariaCurrent = item.dataset.stage === current ? "step" : null;
  }
}

for (const part of [chat, drafts, review]) part.addEventListener("change", showStage);
chat.addEventListener("sent", () => review.forgetReceipt());
review.addEventListener("change", () => yaml.showFindings(review.findings));
review.addEventListener(
  "published",
  reporting(({ detail }) => chat.recordPublication(detail)),
);

tabs.start();
reporting(async () => {
  await copy.start();
  await chat.start();
  await copy.openRequestedVersion();
  await offerProposedViews(copy, tabs);
})();
