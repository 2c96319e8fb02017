// The part of a board's or a calendar's page that shows records. The server draws it, here as on the first visit.

import { watchRecords } from "../live-records.js";

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement}
 */
export function find(parent, selector) {
  const found = parent.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`The page has no ${selector}.`);
  return found;
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
export function findAll(parent, selector) {
  return [...parent.querySelectorAll(selector)].filter((each) => each instanceof HTMLElement);
}

/**
 * Throws an error with a message for the user, unless the view itself has answered.
 * @param {string | URL} url
 * @param {RequestInit} [options]
 */
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(gettext("The server did not answer."));
  });
  if (response.redirected) throw new Error(gettext("Your sign-in has ended. Reload the page to sign in again."));
  if (response.ok) return response;
  const isPlain = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isPlain ? await response.text() : gettext("This page is out of date. Reload it."));
}

export class Pane extends EventTarget {
  element = find(document, "#pane");
  /** Added to the address from which it is drawn. */
  parameters = new URLSearchParams();
  #problem = find(document, "#pane-problem");
  #holds = 0;
  #isStale = false;
  /** @type {Promise<void> | null} */
  #loading = null;

  /** From now on it is drawn again whenever somebody changes the records. */
  followChanges() {
    const watcher = watchRecords(this.element.dataset.liveUrl ?? "", {
      onChange: async () => {
        await this.refresh();
        if (!this.#problem.hidden) throw new Error("The watcher is to try again.");
      },
      shown: () => [...new Set(findAll(this.element, "[data-record]").map((each) => Number(each.dataset.record)))],
      onRefusal: (message) => this.#report(message),
    });
    this.addEventListener("drawn", watcher.resume);
    // A link that is replaced between the press and the release gets no click.
    this.element.addEventListener("pointerdown", () => {
      const released = new AbortController();
      released.signal.addEventListener("abort", this.hold());
      for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
        addEventListener(name, () => released.abort(), { signal: released.signal });
      }
    });
  }

  /** What the server has said about this drawing. */
  get data() {
    return find(this.element, "[data-pane-url]").dataset;
  }

  /** Draws it again, keeping the focus and the scrolling, and then sends "drawn". Calls that overlap share requests. */
  refresh() {
    this.#isStale = true;
    this.#loading ??= this.#load().finally(() => {
      this.#loading = null;
      if (this.#isStale && !this.#holds) this.refresh();
    });
    return this.#loading;
  }

  /** Keeps it as it is until the returned function is called, so that nothing changes under the user's hand. */
  hold() {
    this.#holds++;
    return () => {
      if (!--this.#holds && this.#isStale) this.refresh();
    };
  }

  /** @param {string | undefined} name An element's `data-focus`. */
  focus(name) {
    const element = findAll(this.element, "[data-focus]").find((each) => each.dataset.focus === name);
    element?.focus({ preventScroll: true });
    return element;
  }

  async #load() {
    while (this.#isStale && !this.#holds) {
      this.#isStale = false;
      try {
        const markup = await (await request(`${this.data.paneUrl}&${this.parameters}`)).text();
        if (this.#holds) this.#isStale = true;
        else this.#draw(markup);
        this.#problem.hidden = true;
      } catch (error) {
        this.#report(error instanceof Error ? error.message : "");
      }
    }
  }

  /** @param {string} cause */
  #report(cause) {
    this.#problem.textContent = `${gettext("These records may be out of date.")} ${cause}`;
    this.#problem.hidden = false;
  }

  /** @param {string} markup From our own template, which has escaped the records' text. */
  #draw(markup) {
    const active = document.activeElement;
    const focused = active instanceof HTMLElement && this.element.contains(active) ? active : null;
    const card = focused?.closest("[data-record]")?.getAttribute("data-record");
    const scrolled = () => findAll(this.element, "[data-scroll]");
    const places = new Map(scrolled().map((each) => [each.dataset.scroll, [each.scrollLeft, each.scrollTop]]));
    this.element.innerHTML = markup;
    for (const each of scrolled()) {
      const [left, top] = places.get(each.dataset.scroll) ?? [0, 0];
      each.scrollTo(left, top);
    }
    if (focused) this.focus(focused.dataset.focus) ?? this.focus(`card ${card}`) ?? this.focus("board");
    this.dispatchEvent(new Event("drawn"));
  }
}
