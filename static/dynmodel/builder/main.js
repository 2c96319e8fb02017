import { Chat } from "./chat.js";
import { reporting } from "./dom.js";
import { Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { ReviewPanel } from "./review.js";

const editor = new Editor();
const review = new ReviewPanel(editor);
const chat = new Chat(editor, new Drafts(editor));

review.addEventListener("published", reporting(({ detail }) => chat.recordPublication(detail)));

reporting(async () => {
  await editor.start();
  await chat.open();
})();
