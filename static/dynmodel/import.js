// Shows a bar while the form is being answered, and refuses an oversized file before it is sent.
const form = document.getElementById("import");
const bar = form.querySelector("progress");
const file = form.querySelector("[data-max-bytes]");

file?.addEventListener("change", () => {
  file.setCustomValidity(file.files[0]?.size > Number(file.dataset.maxBytes) ? form.dataset.tooLarge : "");
  file.reportValidity();
});

form.addEventListener("submit", (event) => {
  if (!bar.hidden) return event.preventDefault();
  bar.hidden = false;
});

// The Back button may bring the page back as it was left.
addEventListener("pageshow", () => (bar.hidden = true));
