import { config } from "./config.js";
import { byId } from "./dom.js";
import { notice } from "./notices.js";

const RECONNECT_MILLISECONDS = 1000;

/** The cookie comes first, because signing in again in another tab changes the token. */
export function csrfToken() {
  const cookie = document.cookie.split("; ").find((each) => each.startsWith(`${config.csrfCookie}=`));
  return cookie?.split("=")[1] ?? byId("builder").dataset.csrf;
}

/** A whole number that JavaScript would round is kept as it was written, where the browser can do that. */
export function parseJson(text) {
  const exact = (_, value, { source } = {}) =>
    typeof value === "number" && /^-?\d{16,}$/.test(source) && JSON.rawJSON ? JSON.rawJSON(source) : value;
  return JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);
}

/** A path is under the API unless it starts with a slash. A refusal is thrown with the keys of the error shape. */
export async function request(method, path, body, headers = {}) {
  const isJson = body !== undefined && !(body instanceof FormData);
  let response, text;
  try {
    response = await fetch(path.startsWith("/") ? path : config.api + path, {
      method,
      cache: "no-store",
      headers: { "X-CSRFToken": csrfToken(), ...(isJson && { "Content-Type": "application/json" }), ...headers },
      body: isJson ? JSON.stringify(body, (_, value) => value?.toWellFormed?.() ?? value) : body,
    });
    text = await response.text();
  } catch {
    throw offline();
  }
  const answer = text && response.headers.get("Content-Type")?.includes("json") ? parseJson(text) : null;
  if (!answer && [502, 503, 504].includes(response.status)) throw offline();
  if (response.status !== 401) notice("connection");
  if (response.ok) return { answer, headers: response.headers };
  const fallback = { code: "SERVER_ERROR", message: `${response.status} ${response.statusText}` };
  throw Object.assign(new Error(), fallback, answer);
}

const offline = () =>
  Object.assign(new Error(gettext("The server cannot be reached. Your text is kept, and the page keeps trying.")), {
    isOffline: true,
  });

export const api = async (...args) => (await request(...args)).answer;

/** Whether the same request may work later with no change. */
export const mayPass = (error) => error.isOffline || ["NOT_AUTHENTICATED", "BUSY"].includes(error.code);

export function socketAt(path) {
  const url = new URL(config.api.replace(/api\/v1\/$/, "ws/v1/") + path, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  return new WebSocket(url);
}

/** Passes on a run's events up to its last one or an error, across dropped connections. Returns a way to stop. */
export function followRun(runPath, after, onMessage, onDrop) {
  let socket;
  let finished = false;
  const connect = () => {
    if (finished) return;
    socket = socketAt(`${runPath}events/?after=${after}`);
    socket.onopen = () => finished && socket.close();
    socket.onmessage = ({ data }) => {
      if (finished) return;
      const message = JSON.parse(data);
      // The socket closes next. A new one works as soon as the browser has a valid cookie again.
      if (message.code === "NOT_AUTHENTICATED") return;
      finished = Boolean(message.code) || message.type === "RunCompleted";
      after = message.sequence;
      onMessage(message);
    };
    socket.onclose = () =>
      setTimeout(async () => {
        if (!finished) await onDrop();
        connect();
      }, RECONNECT_MILLISECONDS);
  };
  connect();
  return () => {
    finished = true;
    if (socket.readyState === WebSocket.OPEN) socket.close();
  };
}
