// The list's two requests. Each throws an Unanswered if it should be sent again as it is.

/**
 * @import {Column, Problem, SheetData} from "./sheet.js"
 * @typedef {SheetData & {url: string, live: string, signIn: string, csrf: string, user: string, zone: string,
 *   mayAdd: boolean, needed: Column[], maxRows: number}} Settings
 * @typedef {{id: string, url: string}} ChangeSet
 * @typedef {{saved: boolean, message?: string, retry?: boolean, ids?: number[], changed?: number,
 *   seen?: Record<string, string>[], undo?: ChangeSet, columns?: Column[],
 *   problems?: (Problem & {row: number, uid: string | null})[]}} Answer
 */

export class Unanswered extends Error {
  /** @param {string} message */
  constructor(message, needsSignIn = false) {
    super(message);
    this.needsSignIn = needsSignIn;
  }
}

export class Server {
  /** @param {Settings} settings */
  constructor(settings) {
    this.settings = settings;
  }

  /**
   * With `withPage`, `page` has the ids that this page of the list would show now, or null if its address is outdated.
   * @param {number[]} ids
   * @param {Column[]} columns
   * @returns {Promise<SheetData & {page: number[] | null, message?: string}>}
   */
  async read(ids, columns, withPage = false) {
    const query = new URLSearchParams({ columns: columns.map(({ uid }) => uid).join(), zone: this.settings.zone });
    if (withPage) query.set("list", location.search.slice(1));
    const answer = await answerOf(await send(`${this.settings.url}?${query}&ids=${ids}`, { cache: "no-store" }));
    this.settings.csrf = answer.csrf ?? this.settings.csrf;
    return answer;
  }

  /**
   * The body of a write. However often it is sent, it is carried out once.
   * @param {object} content
   */
  prepare(content) {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    return JSON.stringify({ key, user: this.settings.user, zone: this.settings.zone, ...content });
  }

  /**
   * @param {string} body
   * @returns {Promise<Answer>}
   */
  async write(body) {
    const post = () => {
      const headers = { "Content-Type": "application/json", "X-CSRFToken": this.settings.csrf };
      return send(this.settings.url, { method: "POST", headers, body });
    };
    let response = await post();
    if (response.status === 403) {
      // Signing in again has given the browser a new CSRF secret.
      await this.read([], []);
      response = await post();
    }
    if (response.status === 413) return { saved: false, message: gettext("This is too much to save at once.") };
    const answer = await answerOf(response);
    if (answer.retry) throw new Unanswered(answer.message);
    return answer;
  }
}

/**
 * @param {string} address
 * @param {RequestInit} options
 */
async function send(address, options) {
  try {
    return await fetch(address, { ...options, redirect: "manual" });
  } catch {
    throw new Unanswered(gettext("The server does not answer."));
  }
}

/** @param {Response} response */
async function answerOf(response) {
  if (response.type === "opaqueredirect") throw new Unanswered(gettext("Your sign-in has ended."), true);
  const failure = gettext("The server has failed.");
  if (response.headers.get("Content-Type")?.startsWith("text/plain")) throw new Unanswered(await response.text());
  if (!response.ok) throw new Unanswered(failure);
  return response.json().catch(() => Promise.reject(new Unanswered(failure)));
}
