// Shows progress while the form is being answered, and refuses an oversized file before it is sent.
const form = document.getElementById("import");
const bar = form.querySelector("progress");
const file = form.querySelector("[data-max-bytes]");

file?.addEventListener("change", () => {
  file.setCustomValidity(file.files[0]?.size > Number(file.dataset.maxBytes) ? form.dataset.tooLarge : "");
  file.reportValidity();
});

async function follow() {
  const response = await fetch(form.dataset.progress).catch(() => null);
  const progress = response?.ok ? (await response.json()).progress : null;
  if (progress?.total) Object.assign(bar, { max: progress.total, value: progress.done });
  if (!bar.hidden) setTimeout(follow, 500);
}

form.addEventListener("submit", (event) => {
  if (!bar.hidden) return event.preventDefault();
  bar.hidden = false;
  if (form.dataset.progress) setTimeout(follow, 500);
});

// The Back button may bring the page back as it was left.
addEventListener("pageshow", () => (bar.hidden = true));
