"""The refusals that a caller can act on. Each has a stable code, which the HTTP API passes on."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from django.db import InterfaceError, OperationalError

from dynmodel.conf import get_settings

__all__ = [
    "BusyError",
    "ConflictError",
    "DynmodelError",
    "InvalidArgumentError",
    "NotFoundError",
    "PermissionDeniedError",
    "PreconditionFailedError",
    "ProtectedRecordError",
    "StaleBaselineError",
    "TooLargeError",
]

_DEADLOCK = "40P01"
#: With PostgreSQL's lock_not_available.
_LOCK_STATES = ("55P03", _DEADLOCK)
#: Its connection exceptions; its shutdown, crash and start; and too_many_connections.
_AWAY_STATES = ("08", "57P0", "53300")
_QUERY_CANCELED = "57014"
_INSUFFICIENT_PRIVILEGE = "42501"


class DynmodelError(Exception):
    """Base of every deliberate refusal. Its message names the cause and is safe to show."""

    code: str

    def __init__(self, message: str, *, fields: Mapping[str, Sequence[str]] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.fields = fields

    def as_json(self) -> dict[str, Any]:
        body: dict[str, Any] = {"code": self.code, "message": self.message}
        if self.fields:
            body["fields"] = {name: list(problems) for name, problems in self.fields.items()}
        return body


class InvalidArgumentError(DynmodelError, ValueError):
    code = "INVALID_ARGUMENT"

    @classmethod
    def for_fields(cls, fields: Mapping[str, Sequence[str]]) -> Self:
        """An error whose message repeats the first few problems, for clients that show only the message."""
        problems = [f"{name}: {' '.join(messages)}".removeprefix("__all__: ") for name, messages in fields.items()]
        return cls(" ".join(problems[:5]), fields=fields)


class NotFoundError(DynmodelError, LookupError):
    code = "NOT_FOUND"


class PermissionDeniedError(DynmodelError):
    code = "PERMISSION_DENIED"


class ConflictError(DynmodelError):
    code = "CONFLICT"


class PreconditionFailedError(DynmodelError):
    code = "PRECONDITION_FAILED"


class TooLargeError(DynmodelError):
    code = "TOO_LARGE"


class StaleBaselineError(DynmodelError):
    code = "STALE_BASELINE"


class ProtectedRecordError(DynmodelError):
    code = "PROTECTED"


class BusyError(DynmodelError):
    code = "BUSY"

    @classmethod
    def instead_of(cls, error: BaseException) -> "BusyError | None":
        """The refusal to give if `error` says that the database gave no lock or no answer in time."""
        if is_connection_error(error):
            return cls(
                "The database does not answer. Try again in a moment, "
                "and check first whether a change that was under way has been made."
            )
        if is_lock_failure(error):
            return cls("The database is busy with other work, and nothing was changed. Try again in a moment.")
        if is_query_cancelled(error):
            return cls(
                "A query took too long and was cancelled, and nothing was changed. The limit for a read is "
                f"{get_settings().read_timeout_seconds:g} seconds. Ask for less, or try again in a moment."
            )
        return None


def is_query_cancelled(error: BaseException) -> bool:
    return isinstance(error, OperationalError) and (
        getattr(error.__cause__, "sqlstate", None) == _QUERY_CANCELED
        or getattr(error.__cause__, "sqlite_errorname", None) == "SQLITE_INTERRUPT"
    )


def is_lock_failure(error: BaseException) -> bool:
    """Whether the database gave no lock in time."""
    return isinstance(error, OperationalError) and (
        getattr(error.__cause__, "sqlstate", None) in _LOCK_STATES or "database is locked" in str(error)
    )


def is_missing_privilege(error: BaseException) -> bool:
    """Whether PostgreSQL has refused a statement to this role."""
    return getattr(error.__cause__, "sqlstate", None) == _INSUFFICIENT_PRIVILEGE


def is_deadlock(error: BaseException | None) -> bool:
    """Whether PostgreSQL has ended the work to break a deadlock. `error` may be the BusyError that says so."""
    error = error.__cause__ if isinstance(error, BusyError) else error
    return isinstance(error, OperationalError) and getattr(error.__cause__, "sqlstate", None) == _DEADLOCK


def is_connection_error(error: BaseException | None) -> bool:
    """Whether `error`, or what caused it, is a connection to PostgreSQL that broke or could not be had."""
    seen = []
    while error is not None and error not in seen:
        if isinstance(error, OperationalError | InterfaceError) and hasattr(error.__cause__, "sqlstate"):
            # An error with no state is the driver's own: the server never answered.
            state = getattr(error.__cause__, "sqlstate", None)
            return state is None or state.startswith(_AWAY_STATES)
        seen.append(error)
        error = error.__cause__
    return False
