import { byId } from "./dom.js";

const { api: root, csrf } = byId("builder").dataset;
const RECONNECT_MILLISECONDS = 1000;

export class ApiError extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

export async function api(method, path, body) {
  let response;
  try {
    response = await fetch(root + path, {
      method,
      headers: { "Content-Type": "application/json", "X-CSRFToken": csrf },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
  } catch {
    throw new ApiError(gettext("The server cannot be reached. Your text is still here; try again in a moment."));
  }
  const answer = await response.json().catch(() => null);
  if (response.status === 401) {
    throw new ApiError(gettext("You are signed out. Copy any unsent text, and reload the page to sign in."));
  }
  if (!response.ok) {
    throw new ApiError(answer?.message ?? `${response.status} ${response.statusText}`, answer?.code);
  }
  return answer;
}

/** Passes on a run's events up to its last one or an error, across dropped connections. Returns a way to stop. */
export function followRun(runPath, after, onMessage) {
  let socket;
  let finished = false;
  const connect = () => {
    if (finished) return;
    const url = new URL(`${root.replace(/api\/v1\/$/, "ws/v1/")}${runPath}events/?after=${after}`, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    socket = new WebSocket(url);
    socket.onmessage = ({ data }) => {
      if (finished) return;
      const message = JSON.parse(data);
      finished = Boolean(message.code) || message.type === "RunCompleted";
      after = message.sequence;
      onMessage(message);
    };
    socket.onclose = () => setTimeout(connect, RECONNECT_MILLISECONDS);
  };
  connect();
  return () => {
    finished = true;
    socket.close();
  };
}
