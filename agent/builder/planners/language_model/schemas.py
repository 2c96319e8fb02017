"""JSON schemas as a language model gets them: short, and with only the keywords that every provider takes."""

import json
import re
from collections.abc import Collection
from functools import cache
from typing import Any

from dynmodel.schema.document import Part

#: A text or its translations, which many operations take.
_LABEL = {"anyOf": [{"type": "string"}, {"additionalProperties": {"type": "string"}, "type": "object"}]}


def schema_of(shape: type[Part], without: Collection[str] = ()) -> dict[str, Any]:
    """A copy of the caller's own. `without` names the actions of operations that are not to be offered."""
    schema: dict[str, Any] = json.loads(_schema_text(shape, frozenset(without)))
    return schema


@cache
def _schema_text(shape: type[Part], without: frozenset[str]) -> str:
    schema = _lean(shape.model_json_schema())
    del schema["description"]
    definitions = {**schema.pop("$defs", {}), "Label": _LABEL}
    if without and (operations := schema["properties"].get("operations")):
        choices = operations["items"]["anyOf"]
        choices[:] = [each for each in choices if _action(definitions[_referred(each)[0]]) not in without]
    used = _referred(schema)
    for name in used:
        used.extend(each for each in _referred(definitions[name]) if each not in used)
    return json.dumps({"$defs": {name: definitions[name] for name in sorted(used)}, **schema} if used else schema)


def _action(operation: dict[str, Any]) -> str:
    return str(operation["properties"]["action"]["enum"][0])


def _referred(schema: Any) -> list[str]:
    return list(dict.fromkeys(re.findall(r'"#/\$defs/([^"]+)"', json.dumps(schema))))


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
    return {"$ref": "#/$defs/Label"} if lean == _LABEL else lean
