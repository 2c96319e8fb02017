"""JSON in and out. A body that no database could store is refused here, once for every route."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import IO, Any, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_json
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.http.limits import MAX_BODY_BYTES
from dynmodel.schema.parsing import MAX_JSON_DEPTH, parse_json_integer, storable

M = TypeVar("M", bound=BaseModel)


class Body(BaseModel):
    """Base of the request shapes. An unknown key is refused, so that a misspelt one is not silently ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def validated(shape: type[M], data: Any) -> M:
    """Raises InvalidArgumentError, with each problem under its field."""
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        fields: dict[str, list[str]] = {}
        for problem in error.errors()[:50]:
            name = ".".join(map(str, problem["loc"])) or "body"
            message = "Expected a JSON object" if problem["type"] == "model_type" else problem["msg"]
            fields.setdefault(name, []).append(message.removeprefix("Value error, ").rstrip(".") + ".")
        raise InvalidArgumentError.for_fields(fields) from None


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        content = stream.read(MAX_BODY_BYTES + 1)
        if len(content) > MAX_BODY_BYTES:
            raise TooLargeError(f"A request body may have {MAX_BODY_BYTES:,} bytes at most.")
        try:
            # A float would round a decimal before its attribute has seen it.
            data = json.loads(
                content, parse_float=Decimal, parse_int=parse_json_integer, parse_constant=_refuse_constant
            )
            _check(data, 0)
        except RecursionError:
            raise InvalidArgumentError(f"The body is nested more than {MAX_JSON_DEPTH} levels deep.") from None
        except ArithmeticError:
            raise InvalidArgumentError("The body holds a number that is out of range.") from None
        except ValueError as error:
            raise InvalidArgumentError(f"The body is not usable JSON: {error}") from None
        return data


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number.")


def _check(value: Any, depth: int) -> None:
    if depth > MAX_JSON_DEPTH:
        raise RecursionError
    if isinstance(value, str):
        storable(value)
    elif isinstance(value, list | dict):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check(item, depth + 1)


class JsonRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        return b"" if data is None else to_json(data, inf_nan_mode="null")
