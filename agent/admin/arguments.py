"""Says in words what an agent takes, for the form that starts one."""

import json
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _
from pydantic import PydanticUserError, TypeAdapter

from agent.graph import registry

#: A type may contain itself, so a description stops at this depth.
_MAX_DEPTH = 5
#: By JSON Schema's format or type: the words, and an example.
_KINDS: dict[str, tuple[Any, Any]] = {
    "date": (_("date"), "2031-01-30"),
    "date-time": (_("date and time"), "2031-01-30T14:30:00Z"),
    "time": (_("time"), "14:30:00"),
    "duration": (_("duration"), "PT1H"),
    "uuid": (_("UUID"), "00000000-0000-0000-0000-000000000000"),
    "string": (_("text"), "…"),
    "integer": (_("whole number"), 1),
    "number": (_("number"), 1.5),
    "boolean": (_("true or false"), True),
    "null": (_("null"), None),
    "array": (_("list"), []),
    "object": (_("object"), {}),
}


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str
    note: str


@dataclass(frozen=True)
class Signature:
    agent: str
    arguments: list[Argument]
    #: JSON of the right shape for the required arguments.
    example: str


def signature_of(agent: str, node: str | None = None) -> Signature:
    """By default that of its entry."""
    arguments, examples, declared = [], [], registry.agents[agent]
    for parameter, adapter in (declared.nodes[node] if node else declared.entry).parameters.positional():
        schema = _schema(adapter)
        kind, example = _describe(schema, schema.get("$defs", {}), 0)
        if parameter.kind is parameter.VAR_POSITIONAL:
            note = _("Any number of these")
        elif parameter.default is not parameter.empty:
            note = _("Optional")
        else:
            note = _("Required")
            examples.append(example)
        arguments.append(Argument(parameter.name, kind, str(note)))
    return Signature(agent, arguments, _as_json(examples))


def _schema(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    try:
        return adapter.json_schema()
    except PydanticUserError:
        return {}


def _describe(schema: dict[str, Any], definitions: dict[str, Any], depth: int) -> tuple[str, Any]:
    """The words for a JSON Schema, and an example of its shape."""
    if "$ref" in schema:
        schema = definitions.get(schema["$ref"].rpartition("/")[2], {})
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return _("one of %s") % ", ".join(map(_as_json, values)), values[0]

    def describe(part: dict[str, Any]) -> tuple[str, Any]:
        return _describe(part, definitions, depth + 1)

    if depth < _MAX_DEPTH:
        if options := [describe(each) for each in schema.get("anyOf") or schema.get("oneOf") or ()]:
            return str(_(" or ")).join(words for words, _example in options), options[0][1]
        if items := [describe(each) for each in schema.get("prefixItems", ())]:
            return f"[{', '.join(words for words, _example in items)}]", [example for _words, example in items]
        if schema.get("items"):
            words, example = describe(schema["items"])
            return _("list of %s") % words, [example]
        if fields := {name: describe(each) for name, each in schema.get("properties", {}).items()}:
            words = ", ".join(f"{name}: {each[0]}" for name, each in fields.items())
            return f"{{{words}}}", {name: fields[name][1] for name in schema.get("required", ())}
    words, example = _KINDS.get(schema.get("format", "")) or _KINDS.get(str(schema.get("type")), (_("any value"), "…"))
    return str(words), example


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
