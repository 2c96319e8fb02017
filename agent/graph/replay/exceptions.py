"""Exceptions as they are stored: described for a trace, or kept so that a replay can raise them again."""

import os
import sys
import traceback
from contextlib import suppress
from functools import reduce
from typing import Any

from django.utils import timezone
from pydantic import ValidationError
from pydantic_core import PydanticCustomError

from agent.graph.encoding import as_json, excerpt
from agent.graph.errors import NodeError
from agent.graph.secrets import without_keys
from dynmodel.errors import DynmodelError

#: A waiting run's journal names an exception by the module that it had in the release that wrote it.
_MOVED_MODULES = {"agent.builder.values": "agent.builder.service_types"}


def describe_failure(error: BaseException) -> tuple[str, str]:
    """The message and the code to store for an exception."""
    code = getattr(error, "code", None)
    if isinstance(error, NodeError | DynmodelError) and isinstance(code, str):
        return _stored(str(error)) or "The node gave no reason.", excerpt(code)[:64] or "FAILED"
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
        "traceback": _stored(without_keys(trace)[-15_000:]),
    }


def freeze(error: Exception) -> dict[str, Any]:
    """Its class by name, with those of its arguments and attributes that are plain JSON."""
    attributes = {name: excerpt(_blanked(value)) for name, value in vars(error).items() if _is_plain(value)}
    args = list(error.args) if error.args and _is_plain(list(error.args)) else [str(error)]
    if isinstance(error, OSError) and isinstance(error.filename, str | os.PathLike):
        args = [error.errno, error.strerror, str(error.filename)]
    elif isinstance(error, UnicodeDecodeError):
        args = [error.encoding, error.object[error.start : error.end][:100].hex(), error.reason]
    elif isinstance(error, ValidationError):
        args = [error.title, [[each["type"], each["loc"], _stored(each["msg"])] for each in error.errors()[:50]]]
    return {
        "classes": [[each.__module__, each.__qualname__] for each in type(error).__mro__],
        "args": [_stored(each) if isinstance(each, str) else _blanked(each) for each in args],
        "attributes": attributes,
    }


def thaw(frozen: dict[str, Any]) -> Exception:
    """As the nearest class that can be rebuilt with no import. One that was made at run time is put together again."""
    found: list[Any] = []
    for module, name in frozen["classes"]:
        module = _MOVED_MODULES.get(module, module)
        with suppress(KeyError, AttributeError, TypeError):
            if issubclass(kind := reduce(getattr, name.split("."), sys.modules[module]), Exception):  # type: ignore[arg-type]
                found.append(kind)
    found = list(dict.fromkeys(found))
    bases = tuple(each for each in found if not any(other is not each and issubclass(other, each) for other in found))
    for kinds in (bases, *((each,) for each in found)):
        with suppress(TypeError, ValueError):
            whole = kinds[0] if len(kinds) == 1 else type(kinds[0].__name__, kinds, {"__module__": kinds[0].__module__})
            error = _rebuilt(whole, frozen["args"])
            vars(error).update(frozen["attributes"])
            return error
    return Exception(*frozen["args"])


def _rebuilt(kind: Any, args: list[Any]) -> Exception:
    if kind is ValidationError:
        problems: Any = [
            {"type": PydanticCustomError(code, text), "loc": tuple(at), "input": None} for code, at, text in args[1]
        ]
        return ValidationError.from_exception_data(args[0], problems)
    if kind is UnicodeDecodeError:
        return UnicodeDecodeError(args[0], bytes.fromhex(args[1]), 0, len(args[1]) // 2, args[2])
    error: Exception = kind(*args) if kind.__module__ == "builtins" else kind.__new__(kind, *args)
    error.args = error.args or tuple(args)
    return error


def _is_plain(value: Any) -> bool:
    if not isinstance(value, str | int | float | list | dict | None):
        return False
    try:
        return isinstance(value, str) or bool(as_json(value) == value)
    except ValueError:
        return False


def _blanked(value: Any) -> Any:
    """A provider's error keeps the body that it came with, which may quote the key."""
    if isinstance(value, dict):
        return {name: _blanked(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_blanked(each) for each in value]
    return without_keys(value) if isinstance(value, str) else value


def _stored(text: str) -> str:
    return str(excerpt(without_keys(text)))
