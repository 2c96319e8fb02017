"""The replies that the model may give: how they are offered to it, and how they are read."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, cast

from pydantic import ValidationError
from pydantic_ai import ModelResponse, ToolDefinition
from pydantic_core import from_json

from agent.builder.planners.interface import Answer, OutOfScope, Proposal, Query, Question, Reply, Undo
from agent.builder.planners.language_model.failures import (
    CutOffReplyError,
    EmptyReplyError,
    FilteredReplyError,
    UnusableReplyError,
)
from agent.builder.planners.language_model.model_view import LookUp
from agent.builder.planners.language_model.schemas import schema_of
from agent.graph.model_calls import arguments_of
from dynmodel.schema.document import Part

Shapes = Mapping[str, type[Part]]

REPLIES: Shapes = {
    "propose_plan": Proposal,
    "propose_undo": Undo,
    "ask_question": Question,
    "answer": Answer,
    "query_records": Query,
    "out_of_scope": OutOfScope,
    "look_up": LookUp,
}

#: The key of each reply whose text is for the user.
_PROSE = ("summary", "question", "text")
#: Keys that the shapes have for our own use.
_OURS = ("reply", "kind", "request")


def as_tools(shapes: Shapes, without: Collection[str] = ()) -> list[ToolDefinition]:
    # Not strict: the operations have more optional keys than Anthropic's strict mode takes, and OpenAI's takes none.
    return [
        ToolDefinition(
            name=name,
            description=shape.__doc__,
            parameters_json_schema=schema_of(shape, without),
            strict=False,
            kind="output",
        )
        for name, shape in shapes.items()
    ]


#: Some models cannot be made to call a tool, only asked to.
CALL_A_TOOL = (
    "# Format\nAlways reply by calling exactly one tool, also for an answer or a question. Write no other text."
)


def as_instructions(shapes: Shapes, without: Collection[str] = ()) -> str:
    """For a server or a model that cannot call tools."""
    lines = [
        f"- {name}: {shape.__doc__} {json.dumps(schema_of(shape, without), separators=(',', ':'))}"
        for name, shape in shapes.items()
    ]
    opening = (
        "# Format\nReply with one JSON object and nothing else. Its key `reply` is one of the names below, and its "
        'other keys follow that name\'s JSON schema, as in {"reply": "answer", "text": "…"}.'
    )
    return "\n".join([opening, *lines])


def read_reply(response: ModelResponse, shapes: Shapes, *, allow_prose: bool = False) -> Reply | LookUp:
    """With `allow_prose`, a whole text that is no attempt at another reply is an answer. Raises UnusableReplyError."""
    try:
        if allow_prose and _is_prose(response):
            return _validated("answer", {"text": (response.text or "").strip()}, shapes)
        return _read(response, shapes)
    except UnusableReplyError:
        if response.finish_reason == "length":
            raise CutOffReplyError("It reached the limit on output.") from None
        if response.finish_reason == "content_filter":
            raise FilteredReplyError from None
        raise


def _is_prose(response: ModelResponse) -> bool:
    text = (response.text or "").strip()
    is_whole = response.finish_reason == "stop" and not response.tool_calls
    return is_whole and bool(text) and not re.search(r'^\{|"(reply|operations|action)"\s*:', text)


def _read(response: ModelResponse, shapes: Shapes) -> Reply | LookUp:
    calls = response.tool_calls
    if len(calls) > 1 and all(call.tool_name == "look_up" for call in calls):
        wanted: list[Any] = [_validated("look_up", _decoded(arguments_of(call)), shapes) for call in calls]
        return LookUp(**{key: sum((getattr(each, key) for each in wanted), ()) for key in LookUp.model_fields})
    if len(calls) > 1:
        # Taking the first would drop a part of what was asked for.
        raise UnusableReplyError("It made several calls. Make one, with the whole reply in it.")
    if calls:
        return _validated(calls[0].tool_name, _decoded(arguments_of(calls[0])), shapes)
    if not (text := (response.text or "").strip()):
        raise EmptyReplyError
    data = _decoded(_from_first_brace(text))
    return _validated(data.get("reply"), data, shapes)


def _from_first_brace(text: str) -> str:
    text = text.rpartition("</think>")[2]
    return text[max(text.find("{"), 0) :]


def _decoded(text: str) -> dict[str, Any]:
    try:
        data = json.JSONDecoder(strict=False).raw_decode(text.strip())[0]
    except (ValueError, RecursionError) as error:
        raise UnusableReplyError(f"It is not JSON: {error}") from None
    if not isinstance(data, dict):
        raise UnusableReplyError("It is not a JSON object.")
    return data


def _validated(name: Any, data: dict[str, Any], shapes: Shapes) -> Reply | LookUp:
    if not isinstance(name, str) or name not in shapes:
        raise UnusableReplyError(f"It is none of the replies {', '.join(shapes)}.")
    data = {key: value for key, value in data.items() if key not in _OURS}
    for key in ("operations", "samples"):
        if isinstance(data.get(key), str):
            # Some models write a long list as a string of JSON.
            with suppress(ValueError, RecursionError):
                data[key] = json.loads(data[key])
    try:
        return cast("Reply | LookUp", shapes[name].model_validate(data))
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:20]]
        raise UnusableReplyError("; ".join(problems)) from None


def prose_so_far(response: ModelResponse | None) -> str:
    """The text for the user in a reply that is still arriving."""
    if response is None:
        return ""
    text = arguments_of(response.tool_calls[0]) if response.tool_calls else _from_first_brace(response.text or "")
    try:
        data = from_json(text, allow_partial="trailing-strings")
    except (ValueError, TypeError):
        return ""
    return next((data[key] for key in _PROSE if isinstance(data, dict) and isinstance(data.get(key), str)), "")


def first_json_object(text: str) -> dict[str, Any]:
    """Past any thinking, prose or code fence. Raises UnusableReplyError."""
    return _decoded(_from_first_brace(text))
