const POLL_MILLISECONDS = 500;

export function describe({ stage, subject, fraction }) {
  const texts = {
    waiting: gettext("Waiting for other work on the tables to end…"),
    checking: subject ? gettext("Checking the records of %(subject)s…") : gettext("Checking the change…"),
    writing: gettext("Writing the values of %(subject)s…"),
    altering: gettext("Changing the table of %(subject)s…"),
    switching: gettext("Catching up on recent edits…"),
  };
  const share = fraction === null ? "" : ` ${fraction.toLocaleString(undefined, { style: "percent" })}`;
  return interpolate(texts[stage], { subject }, true) + share;
}

const progressAt = (url) =>
  fetch(url, { cache: "no-store" })
    .then((response) => response.json())
    .then((answer) => answer.progress)
    .catch(() => null);

/** Resolves once no publish is running, or the server cannot say. */
export async function publishEnded(url) {
  while (await progressAt(url)) await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
}
