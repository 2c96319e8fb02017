"""Cancels queries that take too long, or whose result nobody waits for.

One thread watches them all. PostgreSQL's `statement_timeout` would cost each request two more round trips, knows
nothing of the client, and has no counterpart in SQLite.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_CANCEL_TIMEOUT_SECONDS = 2

_is_exempt: ContextVar[bool] = ContextVar("dynmodel_exempt_from_time_limit", default=False)


class _Limit:
    """An execute wrapper that knows which query its thread is in."""

    def __init__(self, seconds: float, unwanted: threading.Event | None) -> None:
        self._seconds, self._unwanted = seconds, unwanted
        self._deadline = math.inf
        self._cancel: Callable[[], None] | None = None
        # Held while a cancel is under way, so that it cannot hit the connection's next user.
        self._guard = threading.Lock()

    def __call__(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
        driver, is_sqlite = context["connection"].connection, context["connection"].vendor == "sqlite"
        with self._guard:
            self._deadline = math.inf if _is_exempt.get() else time.monotonic() + self._seconds
            self._cancel = driver.interrupt if is_sqlite else lambda: _cancel_on_postgresql(driver)
        try:
            return execute(sql, params, many, context)
        finally:
            # SQLite goes on working while the rows are fetched.
            if not is_sqlite:
                self.forget_query()

    def forget_query(self) -> None:
        with self._guard:
            self._cancel = None

    def enforce(self) -> None:
        """A cancel that arrives before its query does nothing, so each tick sends another."""
        with self._guard:
            if self._cancel and (time.monotonic() > self._deadline or (self._unwanted and self._unwanted.is_set())):
                try:
                    self._cancel()
                except Exception as error:
                    logger.info("A query could not be cancelled: %r", error)


def _cancel_on_postgresql(driver: Any) -> None:
    if hasattr(driver, "cancel_safe"):
        driver.cancel_safe(timeout=_CANCEL_TIMEOUT_SECONDS)
    else:  # A host project may use psycopg2.
        driver.cancel()


class _Watchdog:
    """Its thread lives only while there is something to watch."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._limits: set[_Limit] = set()
        self._thread: threading.Thread | None = None

    @contextmanager
    def watching(self, limit: _Limit) -> Iterator[None]:
        with self._guard:
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._watch, name="dynmodel-query-limits", daemon=True)
                self._thread.start()
            self._limits.add(limit)
        try:
            yield
        finally:
            limit.forget_query()
            with self._guard:
                self._limits.discard(limit)

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            with self._guard:
                if not (limits := list(self._limits)):
                    self._thread = None
                    return
            for limit in limits:
                limit.enforce()


_watchdog = _Watchdog()


@contextmanager
def limited_queries(seconds: float, unwanted: threading.Event | None = None) -> Iterator[None]:
    """Cancels any query of this thread that outlasts `seconds`, or that runs while `unwanted` is set.

    It then raises an OperationalError for which `is_query_cancelled` holds.
    """
    limit = _Limit(seconds, unwanted)
    # `execute_wrapper` ends by removing the last one, which may be one that an app has added on connecting.
    connection.execute_wrappers.append(limit)
    try:
        with _watchdog.watching(limit):
            yield
    finally:
        connection.execute_wrappers.remove(limit)


@contextmanager
def without_time_limit() -> Iterator[None]:
    """The queries in this block are cancelled only if they become unwanted."""
    token = _is_exempt.set(True)
    try:
        yield
    finally:
        _is_exempt.reset(token)
