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

/** Passes on, in words, how far the running publish has come. Returns a way to stop. */
export function followPublish(url, show) {
  let isStopped = false;
  async function look() {
    if (isStopped) return;
    const answer = await fetch(url, { cache: "no-store" })
      .then((response) => response.json())
      .catch(() => null);
    if (answer?.progress && !isStopped) show(describe(answer.progress));
    setTimeout(look, POLL_MILLISECONDS);
  }
  setTimeout(look, POLL_MILLISECONDS);
  return () => (isStopped = true);
}
