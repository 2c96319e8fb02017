/**
 * Reads one of the list's JSON routes. Throws an Error whose message is for the user.
 * @param {string} url
 * @returns {Promise<any>}
 */
export async function ask(url) {
  const response = await fetch(url, { cache: "no-store" }).catch(() => null);
  if (!response) throw new Error(gettext("The server cannot be reached. Try again."));
  if (response.redirected) throw new Error(gettext("Your sign-in has expired. Sign in again in another tab."));
  if (response.status === 503) throw new Error(gettext("The database took too long or is busy. Try again."));
  if (!response.ok) throw new Error(gettext("The server refused this. Reload the page."));
  const answer = await response.json();
  if (answer.problem) throw new Error(answer.problem);
  return answer;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
