const POLL_MILLISECONDS = 500;

function describe({ stage, subject, fraction }) {
  const texts = {
    waiting: gettext("Waiting for other work on the tables to end…"),
    checking: subject ? gettext("Checking the records of %(subject)s…") : gettext("Checking the change…"),
    writing: gettext("Writing the values of %(subject)s…"),
    altering: gettext("Changing the table of %(subject)s…"),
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

/** Passes on, in words, how far the running publish has come. Returns a way to stop. */
export function followPublish(url, show) {
  let isStopped = false;
  async function look() {
    if (isStopped) return;
    const progress = await progressAt(url);
    if (progress && !isStopped) show(describe(progress));
    setTimeout(look, POLL_MILLISECONDS);
  }
  setTimeout(look, POLL_MILLISECONDS);
  return () => (isStopped = true);
}
