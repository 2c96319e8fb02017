// A press leaves the page, so it waits until what was typed into the record's form is saved.

import { hasUnsavedInput } from "../related/leaving.js";

document.getElementById("press")?.addEventListener("submit", (event) => {
  if (!hasUnsavedInput()) return;
  event.preventDefault();
  document.querySelector("#record-buttons p")?.removeAttribute("hidden");
});

// Until here, nothing would have protected the input.
for (const button of document.querySelectorAll("#record-buttons button")) button.removeAttribute("disabled");
