// Tells a page when to read an entity's records again. The socket says no more than that, so the page reads them
// through its own address, under its user's permissions.

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 30_000;
/** The server closes with 4000 plus an HTTP status. Trying again does not mend these. */
const REFUSALS = [4401, 4403, 4404];

/**
 * @typedef {object} Watcher
 * @property {() => Promise<unknown> | void} onChange Reads the records again. Calls never overlap, and one that
 *   fails is repeated.
 * @property {() => (number | string)[]} [shown] The ids on the page, to learn when one is hidden from the user.
 * @property {(message: string) => void} [onRefusal] The user has signed out, or may no longer view the records.
 */

/**
 * Watches while the tab is visible, reconnects by itself, and catches up on what it has missed.
 * @param {string} address From `live_url`. If it is empty, the page reads again whenever its tab comes back.
 * @param {Watcher} watcher
 * @returns {{resume: () => void}} `resume` connects again after a refusal, and sends the ids that are shown now.
 */
export function watchRecords(address, { onChange, shown, onRefusal }) {
  const url = new URL(address, location.href);
  url.protocol = location.protocol === "https:" ? "wss:" : "ws:";
  /** @type {WebSocket | null} */
  let socket = null;
  let wait = FIRST_WAIT_MS;
  let timer = 0;
  let isReading = false;
  let isStale = false;

  async function read() {
    isStale = true;
    if (isReading) return;
    isReading = true;
    for (let pause = FIRST_WAIT_MS; isStale && !document.hidden; ) {
      isStale = false;
      try {
        await onChange();
        sendShown();
      } catch {
        isStale = true;
        await new Promise((resolve) => setTimeout(resolve, pause));
        pause = Math.min(pause * 2, LONGEST_WAIT_MS);
      }
    }
    isReading = false;
  }

  function sendShown() {
    if (shown && socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(shown()));
  }

  function connect() {
    clearTimeout(timer);
    if (socket || !address || document.hidden) return;
    const opened = new WebSocket(url);
    socket = opened;
    // With no starting point, the next socket begins by saying that something has changed.
    url.searchParams.delete("since");
    opened.addEventListener("open", () => (document.hidden ? opened.close() : sendShown()));
    opened.addEventListener("message", (event) => {
      const message = JSON.parse(event.data);
      wait = FIRST_WAIT_MS;
      if (message.type === "changed") read();
      else onRefusal?.(message.message);
    });
    opened.addEventListener("close", (event) => {
      socket = null;
      if (REFUSALS.includes(event.code)) return;
      // At random, so that a server which has restarted does not get all its pages at once.
      timer = setTimeout(connect, wait * (0.5 + Math.random()));
      wait = Math.min(wait * 2, LONGEST_WAIT_MS);
    });
  }

  document.addEventListener("visibilitychange", () => {
    if (document.hidden) {
      if (socket?.readyState === WebSocket.OPEN) socket.close();
    } else if (address) connect();
    else read();
  });
  window.addEventListener("online", connect);
  connect();
  return {
    resume() {
      connect();
      sendShown();
    },
  };
}
