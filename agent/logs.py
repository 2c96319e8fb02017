"""Tells in a log line which run was at work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from uuid import UUID

__all__ = ["RunFilter"]

_run_id: ContextVar[UUID | None] = ContextVar("dynmodel_logged_run", default=None)


@contextmanager
def logged_as(run_id: UUID) -> Iterator[None]:
    token = _run_id.set(run_id)
    try:
        yield
    finally:
        _run_id.reset(token)


class RunFilter(logging.Filter):
    """Gives each record a `run_id`: that of the run whose node or hook has logged it, or else "-"."""

    def filter(self, record: logging.LogRecord) -> bool:
        vars(record).setdefault("run_id", str(_run_id.get() or "-"))
        return True
