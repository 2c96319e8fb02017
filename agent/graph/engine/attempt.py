"""One go at a task. It can write for as long as it owns the task, from whichever thread or event loop."""

import asyncio
import contextvars
import logging
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from django.db import InterfaceError, OperationalError, connection, connections

from agent.graph.engine import slots
from agent.graph.engine.ledger import Ledger, open_ledger
from agent.graph.errors import AttemptEnded, GraphError, UnknownRunError
from agent.graph.models import Task
from dynmodel.errors import is_connection_error

T = TypeVar("T")

logger = logging.getLogger(__name__)


@contextmanager
def fenced(task: Task) -> Iterator[Ledger]:
    """The run's ledger, if this attempt still owns the task. Otherwise the attempt ends here."""
    with open_ledger(task.run_id) as ledger:
        require_ownership(task)
        yield ledger


def require_ownership(task: Task) -> None:
    if not Task.objects.filter(id=task.id, attempt=task.attempt).exists():
        raise AttemptEnded


def is_outage(error: BaseException) -> bool:
    """Whether the database was away or busy. SQLite raises the same class for a mistake in a statement."""
    if not isinstance(error, OperationalError | InterfaceError):
        return is_connection_error(error)
    name = getattr(error.__cause__, "sqlite_errorname", None)
    return name is None or not name.startswith("SQLITE_ERROR")


def release_pooled_connection() -> None:
    """For a thread that will be idle. If each node kept two connections, a full worker would empty the pool."""
    if getattr(connection, "pool", None):
        connection.close()


def _has_spare_connection() -> bool:
    """Whether this thread has a pooled connection that the node needs neither for a transaction nor for an iterator."""
    if not getattr(connection, "pool", None) or connection.connection is None or not connection.get_autocommit():
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_cursors WHERE is_holdable")
        return cursor.fetchone() is None


class Attempt:
    """Made in the thread that calls the node's function."""

    def __init__(self, task: Task) -> None:
        self.task = task
        #: Whether the node has been told to leave. It may have swallowed that, and must still write nothing.
        self.has_ended = False
        self._home = threading.get_ident()
        self._turn = threading.Lock()
        self._busy: int | None = None
        self._helper = ThreadPoolExecutor(1, "dynmodel-node-queries")
        self._has_used_helper = self._is_closed = self._may_stall = False

    def prepare_for_model_call(self, caller: Hashable) -> None:
        """The call may stall, so the attempt gives up its general slot and, if it can, its connection."""
        if self.task.attempt:
            slots.note_model_call(self.task.attempt, caller)
        self._spare_connection()

    def release_slot(self) -> None:
        """As `prepare_for_model_call`, but it takes no model slot either."""
        if self.task.attempt:
            slots.note_own_limit(self.task.attempt)
        self._spare_connection()

    def _spare_connection(self) -> None:
        self._may_stall = True
        if self._is_at_home() and self._busy is None and _has_spare_connection():
            connection.close()

    def _is_at_home(self) -> bool:
        return threading.get_ident() == self._home and asyncio._get_running_loop() is None

    def exclusively(self, work: Callable[[], T]) -> T:
        """One at a time, in a thread where Django allows queries and whose connection will be released."""
        if self._busy == threading.get_ident():
            raise GraphError("The function that updates a store cannot itself use the node or a store.")
        if self.has_ended:
            raise AttemptEnded
        if self._is_closed:
            raise GraphError("The node has returned, so neither `when_done` nor a thread of its own can use it now.")
        if self._is_at_home():
            is_borrowing = self._may_stall and connection.connection is None
            return self._help(work) if is_borrowing else self._take_turn(work)
        self._has_used_helper = True
        return self._helper.submit(contextvars.copy_context().run, self._help, work).result()

    def _help(self, work: Callable[[], T]) -> T:
        try:
            return self._take_turn(work)
        finally:
            release_pooled_connection()

    def _take_turn(self, work: Callable[[], T]) -> T:
        with self._turn:
            self._busy = threading.get_ident()
            try:
                return work()
            except (AttemptEnded, UnknownRunError):
                self.has_ended = True
                raise AttemptEnded from None
            except Exception as error:
                if not is_outage(error):
                    raise
                # No fault of the node's, so it is recovered like a crash and spends no retry.
                logger.warning("Run %s lost its database, and will carry on later: %s", self.task.run_id, error)
                self.has_ended = True
                raise AttemptEnded from None
            finally:
                self._busy = None

    def close(self) -> None:
        self._is_closed = True
        if self._has_used_helper:
            self._helper.submit(connections.close_all)
        self._helper.shutdown()
