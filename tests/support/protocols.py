"""A scripted reply as each provider would put it on the wire."""

import json
from dataclasses import dataclass

PIECE = 16


@dataclass
class Call:
    """A reply that calls one of the planner's tools."""

    tool: str
    arguments: dict | str
    finish_reason: str = "tool_calls"
    input_tokens: int = 100

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Text:
    text: str
    finish_reason: str = "stop"
    input_tokens: int = 100


_CHAT = {"id": "reply", "created": 1, "model": "scripted"}


def _usage(reply):
    return {"prompt_tokens": reply.input_tokens, "completion_tokens": 20, "total_tokens": reply.input_tokens + 20}


def _pieces(reply):
    return [reply.text[at : at + PIECE] for at in range(0, len(reply.text), PIECE)]


def _chat_message(reply, text, first=True):
    if isinstance(reply, Text):
        return {"role": "assistant", "content": text}
    call = {"index": 0, "function": {"arguments": text}}
    if first:
        call |= {"id": "call_1", "type": "function", "function": {"name": reply.tool, "arguments": text}}
    return {"role": "assistant", "tool_calls": [call]}


def chat_completion(reply):
    choice = {"index": 0, "message": _chat_message(reply, reply.text), "finish_reason": reply.finish_reason}
    return {**_CHAT, "object": "chat.completion", "choices": [choice], "usage": _usage(reply)}


def _chat_events(reply):
    chunk = {**_CHAT, "object": "chat.completion.chunk"}
    for at, piece in enumerate(["", *_pieces(reply)]):
        yield {**chunk, "choices": [{"index": 0, "delta": _chat_message(reply, piece, first=not at)}]}
    last = {"index": 0, "delta": {}, "finish_reason": reply.finish_reason}
    yield {**chunk, "choices": [last], "usage": _usage(reply)}


def _openai_events(reply):
    call = {"type": "function_call", "id": "item_1", "call_id": "call_1", "name": reply.tool, "arguments": ""}
    response = {"id": "reply", "object": "response", "created_at": 1, "model": "scripted", "output": []}
    yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
    yield {"type": "response.output_item.added", "output_index": 0, "item": call}
    for piece in _pieces(reply):
        yield {"type": "response.function_call_arguments.delta", "item_id": "item_1", "output_index": 0, "delta": piece}
    done = {**call, "arguments": reply.text}
    yield {"type": "response.output_item.done", "output_index": 0, "item": done}
    yield {"type": "response.completed", "response": {**response, "status": "completed", "output": [done]}}


def _anthropic_events(reply):
    usage = {"input_tokens": 100, "output_tokens": 20}
    message = {
        "id": "reply",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
        "usage": usage,
    }
    yield {"type": "message_start", "message": message}
    if isinstance(reply, Text):
        block, delta, key, reason = {"type": "text", "text": ""}, "text_delta", "text", "end_turn"
    else:
        block = {"type": "tool_use", "id": "call_1", "name": reply.tool, "input": {}}
        delta, key, reason = "input_json_delta", "partial_json", "tool_use"
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    for piece in _pieces(reply):
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": delta, key: piece}}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}}
    yield {"type": "message_stop"}


def _google_events(reply):
    content = {"role": "model", "parts": [{"functionCall": {"name": reply.tool, "args": reply.arguments}}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}], "modelVersion": "scripted"}


def server_sent(path, reply):
    protocols = {"/chat/completions": _chat_events, "/responses": _openai_events, "/messages": _anthropic_events}
    events = next((each for part, each in protocols.items() if part in path), _google_events)
    for event in events(reply):
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n"
