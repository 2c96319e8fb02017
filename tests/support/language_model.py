"""A local server that speaks the providers' protocols and answers from a script."""

import json
import queue
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.protocols import Call, Text, chat_completion, server_sent

__all__ = ["Call", "Failure", "Held", "Raw", "ScriptedModel", "Text", "plan"]


@dataclass
class Failure:
    status: int
    message: str
    code: str | None = None
    retry_after: str = "0"
    #: More keys of the error.
    more: dict = field(default_factory=dict)


@dataclass
class Raw:
    body: str
    content_type: str = "text/html"
    #: Whether the connection drops before the body is whole.
    breaks: bool = False


@dataclass
class Held:
    """A reply that stops after `events` of its events, until `release` is set."""

    reply: object
    events: int = 0
    arrived: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


def plan(*operations, title="A plan"):
    return Call("propose_plan", {"title": title, "summary": "As asked.", "operations": list(operations)})


class ScriptedModel(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.headers = []
        self.paths = []
        self.script = queue.SimpleQueue()
        self.held = []
        self.streams = True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def say(self, *replies):
        for reply in replies:
            self.script.put(reply)
        self.held += [reply for reply in replies if isinstance(reply, Held)]

    def answer(self, request):
        return Failure(418, "The script has run out.") if self.script.empty() else self.script.get()

    def prompt(self, index=-1):
        return next(each["content"] for each in self.requests[index]["messages"] if each["role"] == "user")

    def handle_error(self, request, client_address):
        """A client that hangs up is part of several tests."""

    def close(self):
        for held in self.held:
            held.release.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.paths.append(self.path)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        reply = self.server.answer(request)
        held = reply if isinstance(reply, Held) else None
        reply = held.reply if held else reply
        if held and not held.events:
            _hold(held)
        if isinstance(reply, Failure):
            error = {"message": reply.message, "type": "invalid_request_error", "code": reply.code, **reply.more}
            self._start(reply.status, "application/json", **{"Retry-After": reply.retry_after})
            self.wfile.write(json.dumps({"error": error}).encode())
        elif isinstance(reply, Raw):
            self._start(200, reply.content_type, **{"Content-Length": str(len(reply.body) + reply.breaks)})
            self.wfile.write(reply.body.encode())
        elif self.server.streams and (request.get("stream") or "stream" in self.path):
            self._start(200, "text/event-stream")
            for number, event in enumerate(server_sent(self.path, reply), start=1):
                self.wfile.write(event.encode())
                if held and number == held.events:
                    _hold(held)
        else:
            self._start(200, "application/json")
            self.wfile.write(json.dumps(chat_completion(reply)).encode())

    def _start(self, status, content_type, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()


def _hold(held):
    held.arrived.set()
    held.release.wait(100)
