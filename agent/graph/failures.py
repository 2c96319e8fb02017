"""Exceptions as they are stored: described for a trace, or kept so that a replay can raise them again."""

import sys
import traceback
from contextlib import suppress
from functools import reduce
from typing import Any

from django.utils import timezone

from agent.graph.encoding import as_json, excerpt
from agent.graph.errors import NodeError
from agent.graph.secrets import without_keys
from dynmodel.errors import DynmodelError


def describe_failure(error: BaseException) -> tuple[str, str]:
    """The message and the code to store for an exception."""
    code = getattr(error, "code", None)
    if isinstance(error, NodeError | DynmodelError) and isinstance(code, str):
        return _stored(str(error)), excerpt(code)[:64]
    return _stored(
        traceback.format_exception_only(error)[0].strip().removeprefix(f"{type(error).__module__}.")
    ), "ERROR"


def step_error(error: BaseException) -> dict[str, Any]:
    message, code = describe_failure(error)
    trace = "" if isinstance(error, NodeError) else "".join(traceback.format_exception(error))
    return {
        "occurred_at": timezone.now().isoformat(),
        "code": code,
        "message": message,
        "traceback": _stored(trace[-15_000:]),
    }


def freeze(error: Exception) -> dict[str, Any]:
    """Its class by name, with those of its arguments and attributes that are plain JSON."""
    attributes = {name: excerpt(value) for name, value in vars(error).items() if _is_plain(value)}
    args = list(error.args) if _is_plain(list(error.args)) else [str(error)]
    return {
        "classes": [[each.__module__, each.__qualname__] for each in type(error).__mro__],
        "args": [_stored(each) if isinstance(each, str) else each for each in args],
        "attributes": {name: _stored(each) if isinstance(each, str) else each for name, each in attributes.items()},
    }


def thaw(frozen: dict[str, Any]) -> Exception:
    """Nothing is imported, and no `__init__` is run. A class that was made at run time is put together again."""
    found: list[Any] = []
    for module, name in frozen["classes"]:
        with suppress(KeyError, AttributeError, TypeError):
            if issubclass(kind := reduce(getattr, name.split("."), sys.modules[module]), Exception):  # type: ignore[arg-type]
                found.append(kind)
    found = list(dict.fromkeys(found))
    bases = tuple(each for each in found if not any(other is not each and issubclass(other, each) for other in found))
    try:
        whole: Any = (
            bases[0] if len(bases) == 1 else type(bases[0].__name__, bases, {"__module__": bases[0].__module__})
        )
        error: Exception = whole.__new__(whole, *frozen["args"])
    except (TypeError, ValueError):
        error = Exception()
    error.args = tuple(frozen["args"])
    vars(error).update(frozen["attributes"])
    return error


def _is_plain(value: Any) -> bool:
    if not isinstance(value, str | int | float | list | dict | None):
        return False
    try:
        return isinstance(value, str) or bool(as_json(value) == value)
    except ValueError:
        return False


def _stored(text: str) -> str:
    return str(excerpt(without_keys(text)))
