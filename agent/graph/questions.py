"""What a question accepts as its answer: any text, one of its options, or what fits its Pydantic model."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError

from agent.graph.encoding import as_json
from agent.graph.errors import GraphError
from agent.graph.models import HumanInput
from dynmodel.errors import InvalidArgumentError


def checked_texts(name: str, given: Sequence[str] | None) -> list[str] | None:
    if given is None:
        return None
    if not (isinstance(given, list | tuple) and given and all(isinstance(each, str) and each for each in given)):
        raise GraphError(f"The {name} of get_human_input are a list of one or more texts, which {given!r:.100} is not.")
    texts: list[str] = as_json(list(dict.fromkeys(given)))
    return texts


def answer_columns(options: Sequence[str] | None, schema: type[BaseModel] | None) -> dict[str, Any]:
    """For a new HumanInput."""
    if schema is None:
        return {"options": checked_texts("options", options)}
    if options is not None:
        raise GraphError("get_human_input takes `options` or a `schema`. Put a choice in the schema as a Literal.")
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)) or schema.__pydantic_root_model__:
        raise GraphError(f"The schema of get_human_input is a Pydantic model with fields, unlike {schema!r:.100}.")
    try:
        described = as_json(schema.model_json_schema())
    except PydanticUserError as error:
        raise GraphError(f"{schema.__name__} cannot be shown as a form: {error.message}") from None
    return {"schema": described, "schema_class": f"{schema.__module__}:{schema.__qualname__}"}


def checked_answer(request: HumanInput, answer: Any) -> str:
    """The text to store. Raises InvalidArgumentError, whose fields are `answer` or paths such as `answer.percent`."""
    if request.schema is None:
        if not isinstance(answer, str):
            raise InvalidArgumentError.for_fields({"answer": ["Expected text."]})
        if request.options and answer not in request.options:
            raise InvalidArgumentError.for_fields({"answer": [f"Expected one of: {', '.join(request.options)}."]})
        return str(as_json(answer))
    if not isinstance(answer, dict | BaseModel):
        raise InvalidArgumentError.for_fields({"answer": ["Expected an object that fits the question's schema."]})
    text = json.dumps(as_json(answer), ensure_ascii=False)
    problems: dict[str, list[str]] = defaultdict(list)
    for path, message in _problems(request, text):
        problems[".".join(map(str, ("answer", *path)))].append(message)
    if problems:
        raise InvalidArgumentError.for_fields(problems)
    return text


def parse_answer(schema: type[BaseModel], text: str) -> BaseModel:
    return schema.model_validate_json(text, by_alias=True, by_name=True)


def _problems(request: HumanInput, text: str) -> Iterator[tuple[Iterable[Any], str]]:
    if model := _model_named(request.schema_class):
        try:
            parse_answer(model, text)
        except ValidationError as error:
            yield from ((each["loc"], each["msg"].removeprefix("Value error, ")) for each in error.errors()[:50])
        return
    from jsonschema import Draft202012Validator

    for problem in Draft202012Validator(request.schema).iter_errors(json.loads(text)):
        yield problem.absolute_path, problem.message[:300]


def _model_named(path: str) -> type[BaseModel] | None:
    """None for a class that is defined in a function, or that a deploy has removed."""
    module, _, name = path.partition(":")
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    return found if isinstance(found, type) and issubclass(found, BaseModel) else None
