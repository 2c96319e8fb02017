"""A request's query parameters. Whatever is not understood is refused, never ignored."""

from rest_framework.request import Request

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import suggest


def single_values(request: Request) -> dict[str, str]:
    for name, values in request.query_params.lists():
        if len(values) > 1:
            problem = "Give it once. `__in=a,b` matches any of several values."
            raise InvalidArgumentError.for_fields({name[:200]: [problem]})
    return {name: values[0] for name, values in request.query_params.lists()}


def only_parameters(request: Request, *names: str) -> dict[str, str]:
    given = single_values(request)
    if unknown := [name for name in given if name not in names]:
        problem = f"There is no such parameter.{suggest(unknown[0], names)}"
        raise InvalidArgumentError.for_fields({unknown[0][:200]: [problem]})
    return given


def asks_for_dry_run(request: Request) -> bool:
    """In the address, though the body has a key for it. Ignoring that would carry out what was meant as a preview."""
    return only_parameters(request, "dry_run").get("dry_run", "false").lower() not in ("false", "0")
