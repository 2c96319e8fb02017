"""Puts a publish, restore or import on the noticeboard, where others can follow and cancel it.

The work stays in the thread that asked for it, which goes on whether or not anybody waits for the answer.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from django.db import OperationalError, connection, transaction
from django.utils.translation import gettext

from dynmodel.errors import is_connection_error, is_query_cancelled
from dynmodel.http.disconnects import client_gone
from dynmodel.http.query_limits import limited_queries
from dynmodel.publishing.noticeboard import Job, Kind, Notice, RowCount, list_jobs
from dynmodel.storage.migration.progress import PublishCancelledError, PublishProgress, listening, report

_SECONDS_BETWEEN_FRACTIONS = 0.2

_current: ContextVar["_RunningJob | None"] = ContextVar("dynmodel_job", default=None)


class _RunningJob(threading.Event):
    """As an event, it is set for as long as a cancel has yet to reach the work. Cleaning up is never interrupted."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job, self.notice = job, Notice(job.id.hex)
        self.is_stopping = self.has_committed = False
        self._due = 0.0

    @property
    def is_cancelled(self) -> bool:
        return not self.job.is_committing and (self.job.is_cancelling or self.notice.cancel_file.exists())

    def is_set(self) -> bool:
        return not self.is_stopping and self.is_cancelled

    def stop(self) -> PublishCancelledError:
        self.is_stopping = True
        if self.job.kind == "publish":
            return PublishCancelledError(gettext("The publish was cancelled, and nothing was changed."))
        if self.job.kind == "restore":
            return PublishCancelledError(gettext("The restore was cancelled, and nothing was changed."))
        return PublishCancelledError(gettext("The import was cancelled, and nothing was changed."))

    def hear(self, progress: PublishProgress) -> None:
        if self.is_set():
            raise self.stop()
        self.job.progress = progress
        if progress.fraction is None or time.monotonic() >= self._due:
            self._due = time.monotonic() + (0 if progress.fraction is None else _SECONDS_BETWEEN_FRACTIONS)
            self.notice.post(self.job)

    def watch_query(self, execute: Callable[..., Any], *query: Any) -> Any:
        try:
            return execute(*query)
        except OperationalError as error:
            if is_query_cancelled(error) and self.is_cancelled:
                raise self.stop() from None
            raise


@contextmanager
def running_job(kind: Kind, author: Any, entity: str | None = None) -> Iterator[None]:
    """Goes around the job's transaction. Raises PublishCancelledError. Inside another job it is a part of that."""
    if _current.get():
        yield
        return
    name = author.get_username() if author and author.pk is not None else None
    job = Job(id=uuid4(), kind=kind, author=name, entity=entity, started_date=datetime.now(UTC))
    running = _RunningJob(job)
    running.notice.put_up(job)
    token = _current.set(running)
    try:
        with listening(running.hear), _interrupting_queries(running):
            yield
        is_whole = running.has_committed or kind == "preview" or connection.in_atomic_block
        job.status = "SUCCEEDED" if is_whole else "FAILED"
    except BaseException as error:
        if running.has_committed:
            job.status = "SUCCEEDED"
        elif isinstance(error, PublishCancelledError):
            job.status = "CANCELLED"
        elif not isinstance(error, Exception) or is_connection_error(error):
            job.status = "INTERRUPTED"
        elif running.is_cancelled:
            job.status = "CANCELLED"
            raise running.stop() from error
        else:
            job.status = "FAILED"
        raise
    finally:
        _current.reset(token)
        gone = client_gone.get()
        job.is_answered, job.is_cancelling = not (gone and gone.is_set()), False
        running.notice.close(job)
        with suppress(OSError):
            list_jobs()


@contextmanager
def _interrupting_queries(running: _RunningJob) -> Iterator[None]:
    """Not on SQLite, where an interrupted write would end the transaction behind Django's back."""
    with ExitStack() as stack:
        if connection.vendor == "postgresql":
            stack.enter_context(limited_queries(math.inf, running))
            connection.execute_wrappers.append(running.watch_query)
            stack.callback(connection.execute_wrappers.remove, running.watch_query)
        yield


def report_rows(source: str, done: int, total: int | None) -> None:
    """For an import. Raises PublishCancelledError."""
    if running := _current.get():
        running.job.rows = RowCount(done=done, total=total)
    report("writing", source, min(done / total, 1) if total else None)


def last_chance_to_cancel() -> None:
    """Call it at the end of the job's transaction. It raises PublishCancelledError, or no cancel counts any more."""
    if running := _current.get():
        if running.is_cancelled:
            raise running.stop()
        running.job.is_committing = True
        running.notice.post(running.job)
        transaction.on_commit(lambda: setattr(running, "has_committed", True))


def cancel_own_job() -> bool:
    """For a signal handler. False if no job is at work in this context, or if it has been cancelled already."""
    if (running := _current.get()) is None or running.job.is_cancelling:
        return False
    running.job.is_cancelling = True
    return True
