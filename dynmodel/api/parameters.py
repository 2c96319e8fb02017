"""A request's query parameters. Whatever is not understood is refused, never ignored."""

from collections.abc import Collection
from typing import Any

from rest_framework.request import Request

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import suggest
from dynmodel.storage.state import current_state

_LISTS_OF_NAMES = ("expand", "fields", "_expand", "_fields")


def single_values(request: Request, *, repeatable: Collection[str] = ()) -> dict[str, Any]:
    """One value for each key. Only that of a list may be repeated, which is how generated clients send one."""
    return {
        name: values if name in repeatable and len(values) > 1 else _value(name, values)
        for name, values in request.query_params.lists()
    }


def names_in(request: Request, entity: str, name: str) -> list[str]:
    """`expand` or `fields` on one record. If an attribute has that name, it is a filter, which one record ignores."""
    plain = request.query_params.getlist(name)
    if plain and (entity_class := current_state().classes.get(entity)) and name in entity_class.fields:
        plain = []
    return [*plain, *request.query_params.getlist(f"_{name}")]


def _value(name: str, values: list[str]) -> str | list[str]:
    if len(values) == 1:
        return values[0]
    if name == "ordering":
        return ",".join(values)
    if name in _LISTS_OF_NAMES or name.endswith(("__in", "__range")):
        # These stay apart, since a text may have a comma in it, and `fields` may be an attribute's filter.
        return values
    raise InvalidArgumentError.for_fields({name[:200]: ["Give it once. `__in=a,b` matches any of several values."]})


def only_parameters(request: Request, *names: str) -> dict[str, Any]:
    given = single_values(request)
    if unknown := [name for name in given if name not in names]:
        problem = f"There is no such parameter.{suggest(unknown[0], names)}"
        raise InvalidArgumentError.for_fields({unknown[0][:200]: [problem]})
    return given


def write_parameter(request: Request, name: str) -> str | None:
    """A write has no filters, so `name` and `_name` both reach the parameter. It ignores those that mean nothing."""
    values = {*request.query_params.getlist(name), *request.query_params.getlist(f"_{name}")}
    if len(values) > 1:
        raise InvalidArgumentError.for_fields({name: ["Give it once."]})
    return next(iter(values), None)


def is_dry_run(request: Request) -> bool:
    """A value that is neither yes nor no is refused, since either guess could do harm."""
    given = write_parameter(request, "dry_run")
    if given is not None and given.lower() not in ("", "true", "1", "false", "0"):
        raise InvalidArgumentError.for_fields({"dry_run": ["Expected true or false."]})
    return given is not None and given.lower() not in ("false", "0")


def asks_for_dry_run(request: Request) -> bool:
    """In the address, though the body has a key for it. Ignoring that would carry out what was meant as a preview."""
    only_parameters(request, "dry_run", "_dry_run")
    return is_dry_run(request)
