"""The `data/` routes of one entity, and the schemas of its records."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from dynmodel.api.changes import RecordChange
from dynmodel.api.openapi.actions import BINARY, CHANGE_SET, ETAG, PAGING, Action, Content, Parameter
from dynmodel.api.openapi.attributes import SCHEMAS_BY_TYPE, read_value, single_value, written_value
from dynmodel.api.openapi.shapes import SCHEMAS, Schema
from dynmodel.http.paging import MAX_SIZE, Page
from dynmodel.records.filterset import ValueFilter, filterset_class
from dynmodel.schema import Attribute
from dynmodel.schema.types import OPAQUE_TYPES
from dynmodel.schema.values import ValueRules
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.transfer.exporting import CONTENT_TYPES

_INTEGER, _TEXT = SCHEMAS_BY_TYPE["integer"], SCHEMAS_BY_TYPE["text"]
_ID = {**_INTEGER, "minimum": 1}
_IF_MATCH = Parameter("If-Match", _TEXT, "The record's `ETag`. The write is refused if it has changed since.", "header")


class EntityDescription:
    def __init__(self, entity_class: EntityClass) -> None:
        entity = entity_class.entity
        self.entity, self.name = entity, entity.name
        self.heading = f"data/{entity.name}"
        self._rules = [each.rules for each in entity_class.fields.values()]
        self._filterset = filterset_class(entity_class)

    def components(self) -> dict[str, Schema]:
        """No entity has a dot in its name, so none of these names can be another's."""
        stored = [each for each in self._rules if not each.attribute.formula]
        typed = [each for each in stored if not each.attribute.on_save]
        written = {each.attribute.name: written_value(each) for each in typed}
        needed = [each.attribute.name for each in typed if _is_needed(each.attribute)]
        in_a_form = {each.attribute.name: _in_a_form(each) for each in typed}
        read = {"id": {**_ID, "readOnly": True}} | {each.attribute.name: read_value(each) for each in self._rules}
        shown_to_all = ["id", *(each.attribute.name for each in stored if each.attribute.permissions.view is None)]
        page = {"count": _INTEGER, "page": _INTEGER, "size": _INTEGER, "results": _list_of(self._ref())}
        description = {"description": self.entity.description} if self.entity.description else {}
        return {
            self.name: _object(read, shown_to_all) | description,
            f"{self.name}.page": _object(page, list(page)),
            f"{self.name}.input": _object(written, needed),
            f"{self.name}.changes": _object(written),
            f"{self.name}.form": _object(in_a_form),
        }

    @cached_property
    def actions(self) -> dict[str, Action]:
        """By the method of `RecordViewSet`."""
        record, key = self._ref(), {"id": _ID}
        new = self._ref("input")
        files = [each.name for each in self.entity.attributes if each.type == "file"]
        selecting = [*self._controls(), *map(_filter_parameter, self._filterset.declared_filters.values())]

        def action(verb: str, summary: str, answers: dict[int, Any], body: Any = None, **more: Any) -> Action:
            if body and files:
                body = Content({"application/json": body, "multipart/form-data": self._ref("form")})
            return Action(f"{self.name}.{verb}", summary, answers, body, **more)

        def write(verb: str, summary: str, answers: dict[int, Any], body: Any, *refusals: str) -> Action:
            codes = ["PRECONDITION_FAILED", *refusals]
            headers = [CHANGE_SET, ETAG] if 200 in answers else [CHANGE_SET]
            return action(
                verb, summary, answers, body, path=key, parameters=[_IF_MATCH], refusals=codes, headers=headers
            )

        exports = {
            media.partition(";")[0]: _list_of(record) if name == "json" else BINARY
            for name, media in CONTENT_TYPES.items()
        }
        file_format = Parameter("format", {**_TEXT, "enum": list(CONTENT_TYPES), "default": "csv"})
        actions = {
            "list": action("list", "List the records", {200: self._ref("page")}, parameters=[*PAGING, *selecting]),
            "create": action(
                "create",
                f"Create a record, or a list of up to {MAX_SIZE}: all or none",
                {201: {"oneOf": [record, _list_of(record)]}},
                {"oneOf": [new, _list_of(new) | {"maxItems": MAX_SIZE}]},
                headers=[CHANGE_SET, ETAG],
            ),
            "export": action(
                "export",
                "Export every record that matches",
                {200: Content(exports)},
                parameters=[file_format, *(each for each in selecting if each.name != "format")],
                refusals=["TOO_LARGE"],
            ),
            "retrieve": action("get", "Read a record", {200: record}, path=key, headers=[ETAG]),
            "history": action(
                "history",
                "List a record's changes, newest first",
                {200: Page[RecordChange]},
                path=key,
                parameters=PAGING,
            ),
            "update": write("put", "Change a record, naming its required attributes", {200: record}, new),
            "partial_update": write("patch", "Change a record", {200: record}, self._ref("changes")),
            "destroy": write("delete", "Delete a record", {204: None}, None, "PROTECTED"),
            "erase": Action(
                f"{self.name}.erase",
                "Erase a record and its history for good, as an administrator",
                {200: _object({"erased": {"type": "object", "additionalProperties": _INTEGER}}, ["erased"])},
                _object({"dry_run": SCHEMAS_BY_TYPE["boolean"]}),
                path=key,
                refusals=["PROTECTED"],
                headers=[CHANGE_SET],
            ),
        }
        if files:
            content = Content({"application/octet-stream": BINARY})
            path = key | {"attribute": {**_TEXT, "enum": files}}
            actions["download"] = action("download", "Download a file", {200: content}, path=path)
        return actions

    def _ref(self, variant: str = "") -> Schema:
        return {"$ref": f"{SCHEMAS}{self.name}.{variant}".rstrip(".")}

    def _controls(self) -> Iterator[Parameter]:
        names = ["id", *(each.name for each in self.entity.all_attributes if each.type not in OPAQUE_TYPES)]
        terms = {**_TEXT, "enum": [sign + name for name in names for sign in ("", "-")]}
        yield Parameter("search", _TEXT, "Each word must occur in a searched attribute, or be the id.")
        yield Parameter("ordering", _list_of(terms), "A minus sorts downwards. Empty values come last.")
        yield Parameter("after", {**_INTEGER, "minimum": 0}, "Only higher ids, in their order.")


def _filter_parameter(each: ValueFilter) -> Parameter:
    value = _INTEGER
    if field := each.attribute_field:
        value = _TEXT if field.attribute.definition.is_text else single_value(field.rules)
        # Swagger UI would send an example as a filter.
        value = {key: part for key, part in value.items() if key != "examples"}
    special = {
        "isnull": SCHEMAS_BY_TYPE["boolean"],
        "in": _list_of(value) | {"minItems": 1},
        "range": _list_of(value) | {"minItems": 2, "maxItems": 2},
    }
    return Parameter(each.parameter, special.get(each.lookup_expr, value))


def _is_needed(attribute: Attribute) -> bool:
    return attribute.required and attribute.default is None and attribute.default_formula is None


def _in_a_form(rules: ValueRules) -> Schema:
    if rules.attribute.type == "file":
        return BINARY
    if rules.attribute.type == "json":
        return {**_TEXT, "contentMediaType": "application/json"}
    return _list_of(single_value(rules)) if rules.attribute.type == "many" else single_value(rules)


def _object(properties: dict[str, Schema], required: Sequence[str] = ()) -> Schema:
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}
