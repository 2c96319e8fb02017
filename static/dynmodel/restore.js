// Says how far a slow restore has come while its form is being answered.
import { followPublish } from "./publish-progress.js";

const form = document.getElementById("restore");
const status = form.querySelector("[role=status]");
let stopFollowing = null;

form.addEventListener("submit", (event) => {
  if (stopFollowing) return event.preventDefault();
  stopFollowing = followPublish(form.dataset.progress, (text) => (status.textContent = text));
});

// The Back button may bring the page back as it was left.
addEventListener("pageshow", () => {
  stopFollowing?.();
  stopFollowing = null;
  status.textContent = "";
});
