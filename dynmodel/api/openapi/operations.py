"""From the description of an action to an OpenAPI operation."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any, Literal, NotRequired

from pydantic.json_schema import JsonSchemaMode
from typing_extensions import TypedDict

from dynmodel.api.openapi.actions import Action, Content
from dynmodel.api.openapi.shapes import PREFIX, SCHEMAS, Schema, Shapes, Use
from dynmodel.http.errors import STATUS_BY_CODE
from dynmodel.schema import Finding

_CODES: Any = Literal[tuple(STATUS_BY_CODE)]
_ALWAYS_POSSIBLE = ("INVALID_ARGUMENT", "NOT_AUTHENTICATED", "PERMISSION_DENIED", "NOT_FOUND", "BUSY")


class Error(TypedDict):
    """Every refusal. `fields` has the problems under each key or parameter."""

    code: _CODES
    message: str
    fields: NotRequired[dict[str, list[str]]]
    findings: NotRequired[list[Finding]]


_ERROR_CONTENT = {"application/json": {"schema": {"$ref": f"{SCHEMAS}{PREFIX}Error"}}}


def uses_of(action: Action) -> Iterator[Use]:
    given = (*_media(action.body).values(), *action.path.values(), *(each.shape for each in action.parameters))
    yield from ((shape, "validation") for shape in given)
    for answer in (Error, *action.answers.values()):
        yield from ((shape, "serialization") for shape in _media(answer).values())


def operation(heading: str, action: Action, path: Mapping[str, Schema], shapes: Shapes) -> dict[str, Any]:
    """`path` has the schema of each variable in the address."""
    path = {**path, **{name: shapes.schema(shape, "validation") for name, shape in action.path.items()}}
    parameters = [{"name": name, "in": "path", "required": True, "schema": schema} for name, schema in path.items()]
    for each in action.parameters:
        schema = shapes.schema(each.shape, "validation")
        parameters.append(
            {"name": each.name, "in": each.place, "schema": schema}
            | ({"description": each.description} if each.description else {})
            | ({"required": True} if each.required else {})
        )
    headers = {each.name: {"description": each.description, "schema": each.schema} for each in action.headers}
    responses: dict[int, dict[str, Any]] = {
        status: {"description": HTTPStatus(status).phrase}
        | ({"headers": headers} if headers else {})
        | _content(shape, "serialization", shapes)
        for status, shape in action.answers.items()
    }
    codes = (*_ALWAYS_POSSIBLE, *action.refusals, *(["TOO_LARGE"] if action.body else []))
    for status in sorted({STATUS_BY_CODE[code] for code in codes}):
        description = ", ".join(code for code in codes if STATUS_BY_CODE[code] == status)
        responses[status] = {"description": description, "content": _ERROR_CONTENT}
    if any(each.place == "query" for each in action.parameters):
        responses[HTTPStatus.REQUEST_URI_TOO_LONG.value] = {"description": "TOO_LARGE", "content": _ERROR_CONTENT}
    return {
        "operationId": action.name,
        "summary": action.summary,
        "tags": [heading],
        "parameters": parameters,
        **({"requestBody": {"required": True} | _content(action.body, "validation", shapes)} if action.body else {}),
        "responses": {str(status): response for status, response in responses.items()},
    }


def _media(shape: Any) -> Mapping[str, Any]:
    return {} if shape is None else shape.shapes if isinstance(shape, Content) else {"application/json": shape}


def _content(shape: Any, mode: JsonSchemaMode, shapes: Shapes) -> dict[str, Any]:
    media = {name: {"schema": shapes.schema(each, mode)} for name, each in _media(shape).items()}
    return {"content": media} if media else {}
