"""From Python types to JSON schemas."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema

from dynmodel.schema.document import Part

#: Starts the name of each of our own components. An entity's starts with its name, and `dynmodel.Error` is none of
#: those: the few endings that they take are in lower case.
PREFIX = "dynmodel."
SCHEMAS = "#/components/schemas/"

Schema = dict[str, Any]
Use = tuple[Any, JsonSchemaMode]


def object_of(properties: dict[str, Schema], required: Sequence[str] = ()) -> Schema:
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def used_by(paths: Any, components: Mapping[str, Schema]) -> dict[str, Schema]:
    """Those of the components that the paths refer to, directly or through others."""
    used, waiting = set[str](), set(_references(paths))
    # A JSON attribute's example may hold anything, also what looks like a reference.
    while waiting := (waiting & components.keys()) - used:
        used |= waiting
        waiting = {name for each in waiting for name in _references(components[each])}
    return {name: each for name, each in components.items() if name in used}


def _references(part: Any) -> Iterator[str]:
    if isinstance(part, dict):
        if isinstance(target := part.get("$ref"), str):
            yield target.removeprefix(SCHEMAS)
        part = [each for each in part.values() if isinstance(each, dict | list)]
    if isinstance(part, list):
        for each in part:
            yield from _references(each)


class _Generator(GenerateJsonSchema):
    def ser_schema(self, schema: Any) -> None:
        """Our serializers only leave out keys that have their defaults, so the declared type still holds."""

    def normalize_name(self, name: str) -> str:
        return super().normalize_name(re.sub(r"^Page\[(\w+)\]$", r"\1Page", name))

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """The parts of a document hide their uids from a language model, and offer it only text for a value."""
        result = super().model_schema(schema)
        if issubclass(schema["cls"], Part):
            for name, field in schema["cls"].model_fields.items():
                if name == "uid":
                    result["properties"].setdefault(name, {"type": "string"})
                elif field.annotation is Any:
                    result["properties"][name] = {"description": "A value of the attribute's type."}
        return result


class Shapes:
    """All the types are given at once, so that those which they share become components."""

    def __init__(self, uses: Iterable[Use] = ()) -> None:
        types = {(id(shape), mode): shape for shape, mode in uses if not isinstance(shape, dict)}
        self._schemas, shared = TypeAdapter.json_schemas(
            [(key, mode, TypeAdapter(shape)) for (key, mode), shape in types.items()],
            ref_template=SCHEMAS + PREFIX + "{model}",
            schema_generator=_Generator,
        )
        # Generators prefer a title to the name, and without the prefix an entity named `Review` would clash with ours.
        self.components: dict[str, Schema] = {
            PREFIX + name: {key: part for key, part in each.items() if key != "title"}
            for name, each in shared.get("$defs", {}).items()
        }

    def schema(self, shape: Any, mode: JsonSchemaMode) -> Schema:
        return shape if isinstance(shape, dict) else self._schemas[id(shape), mode]
