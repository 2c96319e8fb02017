// Keeps the page of a running experiment up to date, by reading it again and replacing the parts that have changed.
const PAUSE_MILLIS = 1000;
const TIMEOUT_MILLIS = 60_000;
const warning = /** @type {HTMLElement} */ (document.getElementById("no-answer"));

/** @param {Element} part */
function isInUse(part) {
  const selection = getSelection();
  return part.contains(document.activeElement) || (selection?.type === "Range" && selection.containsNode(part, true));
}

/** @param {Document} fresh */
function update(fresh) {
  const isRunning = fresh.querySelector("[data-running]") !== null;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    // The button that cancels must not be replaced under a click.
    const waits = isRunning && (part.id === "actions" || isInUse(part));
    if (next && !waits && !next.isEqualNode(part)) part.replaceWith(next);
  }
}

async function read() {
  const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MILLIS) });
  // It was deleted, or the user has signed out. The page that follows says which.
  if (response.type === "opaqueredirect") location.reload();
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function follow() {
  let pause = PAUSE_MILLIS;
  while (document.querySelector("[data-running]")) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const started = performance.now();
    try {
      update(await read());
      warning.hidden = true;
      // A large experiment's page takes longer to make, and must leave the server time for the runs.
      pause = Math.max(PAUSE_MILLIS, (performance.now() - started) * 5);
    } catch {
      warning.hidden = false;
    }
  }
}

follow();
