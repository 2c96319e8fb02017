const form = document.querySelector("#content-main > form");

/** What the form would send, but for what Django's scripts add to it by themselves. */
function input() {
  const entries = form instanceof HTMLFormElement ? [...new FormData(form)] : [];
  const texts = entries.map(([name, value]) => [name, value instanceof File ? value.name : value]);
  return JSON.stringify(texts.filter(([name, text]) => text && !name.endsWith("_FORMS")));
}

const opened = input();

/** A form that has come back with an error holds input that is not saved, too. */
export const hasUnsavedInput = () => Boolean(form?.querySelector(".errornote")) || input() !== opened;

/**
 * Asks before a link in `part` leaves a form whose input is not saved.
 * @param {HTMLElement} part
 */
export function confirmLeaving(part) {
  part.addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a[href]");
    const staysHere = event.ctrlKey || event.metaKey || event.shiftKey;
    if (!link || staysHere || !hasUnsavedInput()) return;
    if (!confirm(gettext("Your changes to this record are not saved. Leave without them?"))) event.preventDefault();
  });
}
