// Fills a page's report cards. Each comes by itself, so that a slow or broken report holds up no other.

/** A browser opens six connections to a server, and a click on a link must find one free. */
const AT_ONCE = 4;

/** @type {HTMLElement[]} */
const waiting = [...document.querySelectorAll("div")].filter((each) => each.dataset.reportSource);

/** @param {HTMLElement} card */
async function load(card) {
  card.ariaBusy = "true";
  try {
    // A redirect leads to the sign-in page, which is no card.
    const response = await fetch(String(card.dataset.reportSource), { redirect: "error" });
    if (!response.ok) throw new Error(response.statusText);
    // Our own template has drawn it, and escaped every value.
    card.innerHTML = await response.text();
  } catch {
    const failure = /** @type {HTMLTemplateElement} */ (document.getElementById("report-failure"));
    card.replaceChildren(failure.content.cloneNode(true));
    card.querySelector("button")?.addEventListener("click", () => load(card));
  }
  card.ariaBusy = "false";
}

async function loadWaiting() {
  for (let card = waiting.shift(); card; card = waiting.shift()) await load(card);
}

for (let count = 0; count < AT_ONCE; count++) loadWaiting();
