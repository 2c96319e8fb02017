"""The routes that read an entity's records."""

from collections.abc import Iterator

from dynmodel.api.changes import RecordChange
from dynmodel.api.openapi.actions import BINARY, ETAG, PAGING, Action, Content, Parameter
from dynmodel.api.openapi.attributes import single_value
from dynmodel.api.openapi.entities.description import BOOLEAN, INTEGER, KEY, TEXT, EntityDescription
from dynmodel.api.openapi.entities.querying import shaping, summary, where
from dynmodel.api.openapi.shapes import list_of
from dynmodel.http.paging import Page
from dynmodel.records.filterset import ValueFilter, filterset_class
from dynmodel.records.querying.parameters import parameter_name
from dynmodel.schema.types import OPAQUE_TYPES
from dynmodel.transfer.exporting import CONTENT_TYPES

_BYTES = {"application/octet-stream": BINARY}


def read_actions(entity: EntityDescription) -> dict[str, Action]:
    if not entity.may("view"):
        return {}
    selecting = [*_controls(entity), *_filters(entity)]
    listing, getting = [*PAGING, *shaping(entity), *selecting], shaping(entity)
    actions = {
        "list": entity.action("list", "List the records", {200: entity.ref("page")}, parameters=listing),
        "summary": summary(entity, selecting),
        "export": _export(entity, selecting),
        "retrieve": entity.action(
            "get", "Read a record", {200: entity.ref("selection")}, path=KEY, parameters=getting, headers=[ETAG]
        ),
        "history": entity.action(
            "history", "List a record's changes, newest first", {200: Page[RecordChange]}, path=KEY, parameters=PAGING
        ),
    }
    if files := [name for name, each in entity.visible.items() if each.attribute.type == "file"]:
        path = KEY | {"attribute": {**TEXT, "enum": files}}
        actions["download"] = entity.action("download", "Download a file", {200: Content(_BYTES)}, path=path)
    return actions


def _export(entity: EntityDescription, selecting: list[Parameter]) -> Action:
    formats = {
        media.partition(";")[0]: list_of(entity.ref()) if name == "json" else BINARY
        for name, media in CONTENT_TYPES.items()
    }
    own = {"format": Parameter("format", {**TEXT, "enum": list(CONTENT_TYPES), "default": "csv"})}
    readable = parameter_name(entity.entity_class, "readable")
    own[readable] = Parameter(
        readable, {"type": "boolean"}, "Display values and labels in place of ids and names, also as keys."
    )
    return entity.action(
        "export",
        "Export every record that matches",
        # openapi-python-client reads every answer as the first of these, and only bytes suit all the formats.
        {200: Content(_BYTES | formats)},
        parameters=[*own.values(), *(each for each in selecting if each.name not in own)],
        refusals=["TOO_LARGE"],
    )


def _controls(entity: EntityDescription) -> Iterator[Parameter]:
    names = ["id", *(name for name, each in entity.visible.items() if each.attribute.type not in OPAQUE_TYPES)]
    terms = {**TEXT, "enum": [sign + name for name in names for sign in ("", "-")]}
    # Generators make a constant's name from its value, and a minus is no part of a name.
    terms["x-enum-varnames"] = [f"{name}_{direction}" for name in names for direction in ("ASC", "DESC")]
    yield where(entity)
    yield Parameter("search", TEXT, "Each word must occur in a searched attribute, or be the id.")
    yield Parameter("ordering", list_of(terms), "A minus sorts downwards. Empty values come last.")
    yield Parameter("after", {**INTEGER, "minimum": 0}, "Only higher ids, in their order.")


def _filters(entity: EntityDescription) -> Iterator[Parameter]:
    for each in filterset_class(entity.entity_class).declared_filters.values():
        if each.attribute_field is None or entity.access.may_see(each.attribute_field):
            yield _filter_parameter(each)


def _filter_parameter(each: ValueFilter) -> Parameter:
    value = INTEGER
    if field := each.attribute_field:
        value = TEXT if field.attribute.definition.is_text else single_value(field.rules)
        # Swagger UI would send an example as a filter.
        value = {key: part for key, part in value.items() if key != "examples"}
        if value.get("format") == "date-time":
            value = {"anyOf": [value, value | {"format": "date"}]}
    special = {
        "isnull": BOOLEAN,
        "in": list_of(value) | {"minItems": 1},
        "range": list_of(value) | {"minItems": 2, "maxItems": 2},
    }
    return Parameter(each.parameter, special.get(each.lookup_expr, value))
