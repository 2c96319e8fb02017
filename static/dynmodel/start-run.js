// Shows only the arguments of the agent that is chosen.
const select = /** @type {HTMLSelectElement} */ (document.getElementById("id_agent"));
const sections = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-agent]"));

function showChosen() {
  for (const section of sections) section.hidden = section.dataset.agent !== select.value;
}

select.addEventListener("change", showChosen);
// The Back button restores the choice after this module has run.
addEventListener("pageshow", showChosen);
showChosen();
