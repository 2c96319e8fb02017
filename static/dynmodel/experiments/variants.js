// The form has a row for each possible variant. This shows them one at a time.
const button = /** @type {HTMLButtonElement} */ (document.getElementById("add-variant"));
const nextRow = () => /** @type {HTMLElement | null} */ (document.querySelector(".variant[hidden]"));

button.addEventListener("click", () => {
  const row = nextRow();
  row?.removeAttribute("hidden");
  row?.querySelector("input")?.focus();
  button.disabled = !nextRow();
});
// The Back button restores what was typed, and a row that will be run must be seen.
addEventListener("pageshow", () => {
  for (const input of /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll(".variant [name]"))) {
    if (input.value) input.closest(".variant")?.removeAttribute("hidden");
  }
  button.disabled = !nextRow();
});
