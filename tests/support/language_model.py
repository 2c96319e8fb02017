"""A local server that speaks the providers' protocols and answers from a script."""

import json
import queue
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    """A reply that calls one of the planner's tools."""

    tool: str
    arguments: dict | str


@dataclass
class Text:
    content: str
    finish_reason: str = "stop"


@dataclass
class Failure:
    status: int
    message: str
    code: str | None = None


@dataclass
class Held:
    """A reply that is sent only once `release` is set."""

    reply: object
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
        self.script = queue.SimpleQueue()
        self.held = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def say(self, *replies):
        for reply in replies:
            self.script.put(reply)
        self.held += [reply for reply in replies if isinstance(reply, Held)]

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
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        reply = Failure(418, "The script has run out.") if self.server.script.empty() else self.server.script.get()
        if isinstance(reply, Held):
            reply.arrived.set()
            reply.release.wait(100)
            reply = reply.reply
        if isinstance(reply, Failure):
            error = {"message": reply.message, "type": "invalid_request_error", "code": reply.code}
            self._send(reply.status, json.dumps({"error": error}))
        elif "/chat/completions" in self.path:
            self._send(200, json.dumps(_chat_completion(reply)))
        elif "/responses" in self.path:
            self._send(200, json.dumps(_openai_response(reply)))
        elif "/messages" in self.path and request.get("stream"):
            events = "".join(
                f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in _anthropic_events(reply)
            )
            self._send(200, events, "text/event-stream")
        elif "/messages" in self.path:
            self._send(200, json.dumps(_anthropic_message(reply)))
        else:
            self._send(200, json.dumps(_google_content(reply)))

    def _send(self, status, text, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        # Lets the SDKs retry at once.
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(text.encode())


def _chat_completion(reply):
    if isinstance(reply, Text):
        message, reason = {"content": reply.content}, reply.finish_reason
    else:
        arguments = reply.arguments if isinstance(reply.arguments, str) else json.dumps(reply.arguments)
        call = {"id": "call_1", "type": "function", "function": {"name": reply.tool, "arguments": arguments}}
        message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }


def _openai_response(reply):
    call = {
        "type": "function_call",
        "call_id": "call_1",
        "name": reply.tool,
        "arguments": json.dumps(reply.arguments),
    }
    return {
        "id": "reply",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "completed",
        "output": [call],
    }


def _anthropic_message(reply):
    return {
        "id": "reply",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [{"type": "tool_use", "id": "call_1", "name": reply.tool, "input": reply.arguments}],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 100, "output_tokens": 20},
    }


def _anthropic_events(reply):
    message = _anthropic_message(reply)
    delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    return [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": {**message["content"][0], "input": {}}},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]


def _google_content(reply):
    content = {"role": "model", "parts": [{"functionCall": {"name": reply.tool, "args": reply.arguments}}]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "modelVersion": "scripted"}
