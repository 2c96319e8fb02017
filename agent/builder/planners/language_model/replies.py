"""The replies that the model may give: how they are offered to it, and how they are read."""

import json
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import Any, cast

from pydantic import ValidationError
from pydantic_ai import ModelResponse, ToolDefinition
from pydantic_core import from_json

from agent.builder.planners.interface import Answer, OutOfScope, Proposal, Question, Reply
from agent.builder.planners.language_model.connection import arguments_of
from agent.builder.planners.language_model.failures import (
    CutOffReplyError,
    EmptyReplyError,
    FilteredReplyError,
    UnusableReplyError,
)
from agent.builder.planners.language_model.model_view import LookUp
from dynmodel.schema.document import Part

Shapes = Mapping[str, type[Part]]

REPLIES: Shapes = {"propose_plan": Proposal, "ask_question": Question, "answer": Answer, "out_of_scope": OutOfScope}
WITH_LOOK_UP: Shapes = {**REPLIES, "look_up": LookUp}

#: The key of each reply whose text is for the user.
_PROSE = ("summary", "question", "text")
#: Keys that the shapes have for our own use.
_OURS = ("reply", "kind", "request")


def schema_of(shape: type[Part]) -> dict[str, Any]:
    return deepcopy(_schema_of(shape))


@cache
def _schema_of(shape: type[Part]) -> dict[str, Any]:
    """Without what tells a model nothing, and with only the keywords that every provider takes."""
    schema: dict[str, Any] = _lean(shape.model_json_schema())
    del schema["description"]
    return schema


def _lean(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    lean: dict[str, Any] = {}
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            lean[key] = {name: _lean(each) for name, each in value.items()}
        elif key in ("anyOf", "oneOf"):
            # A key that is not needed is left out, so null need not be offered.
            choices = [_lean(each) for each in value if each != {"type": "null"}]
            lean |= choices[0] if len(choices) == 1 else {"anyOf": choices}
        elif key == "const":
            lean["enum"] = [value]
        elif key not in ("title", "default", "discriminator", "minimum", "maximum") and value is not False:
            lean[key] = _lean(value)
    return lean


def as_tools(shapes: Shapes) -> list[ToolDefinition]:
    # Not strict: the operations have more optional keys than Anthropic's strict mode takes, and OpenAI's takes none.
    return [
        ToolDefinition(
            name=name, description=shape.__doc__, parameters_json_schema=schema_of(shape), strict=False, kind="output"
        )
        for name, shape in shapes.items()
    ]


def as_instructions(shapes: Shapes) -> str:
    """For a server or a model that cannot call tools."""
    lines = [
        f"- {name}: {shape.__doc__} {json.dumps(schema_of(shape), separators=(',', ':'))}"
        for name, shape in shapes.items()
    ]
    opening = (
        "# Format\nReply with one JSON object and nothing else. Its key `reply` is one of the names below, and its "
        'other keys follow that name\'s JSON schema, as in {"reply": "answer", "text": "…"}.'
    )
    return "\n".join([opening, *lines])


def read_reply(response: ModelResponse, shapes: Shapes) -> Reply | LookUp:
    """Raises UnusableReplyError."""
    try:
        return _read(response, shapes)
    except UnusableReplyError:
        if response.finish_reason == "length":
            raise CutOffReplyError("It reached the limit on output.") from None
        if response.finish_reason == "content_filter":
            raise FilteredReplyError from None
        raise


def _read(response: ModelResponse, shapes: Shapes) -> Reply | LookUp:
    calls = response.tool_calls
    if len(calls) > 1 and all(call.tool_name == "look_up" for call in calls):
        wanted: list[Any] = [_validated("look_up", _decoded(arguments_of(call)), shapes) for call in calls]
        return LookUp(names=sum((each.names for each in wanted), ()), search=sum((each.search for each in wanted), ()))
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
    if isinstance(data.get("operations"), str):
        # Some models write a long list as a string of JSON.
        with suppress(ValueError, RecursionError):
            data["operations"] = json.loads(data["operations"])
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
