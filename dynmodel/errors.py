"""The refusals that a caller can act on. Each has a stable code, which the HTTP API passes on."""

from collections.abc import Mapping, Sequence
from typing import Any

__all__ = [
    "BusyError",
    "DynmodelError",
    "InvalidArgumentError",
    "NotFoundError",
    "ProtectedRecordError",
    "StaleBaselineError",
    "TooLargeError",
]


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
    def for_fields(cls, fields: Mapping[str, Sequence[str]]) -> "InvalidArgumentError":
        """An error whose message repeats the first few problems, for clients that show only the message."""
        problems = [f"{name}: {' '.join(messages)}".removeprefix("__all__: ") for name, messages in fields.items()]
        return cls(" ".join(problems[:5]), fields=fields)


class NotFoundError(DynmodelError, LookupError):
    code = "NOT_FOUND"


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
        """The refusal to give if `error` is a database's word that it did not get a lock."""
        lock_states = ("55P03", "40P01")  # PostgreSQL's lock_not_available and deadlock_detected
        if getattr(error.__cause__, "sqlstate", None) in lock_states or "database is locked" in str(error):
            return cls("The database is busy with other work, and nothing was changed. Try again in a moment.")
        return None
