"""Keeps writes to the rows and changes to the tables apart.

On PostgreSQL that is one advisory lock, shared by writers. A second one keeps changes to the tables apart from each
other, so that one can be prepared while writers go on. A third is shared by imports into live entities. A
publish waits for that one first, so that other writers do not queue behind it meanwhile. SQLite lets one transaction
write at a time anyway.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from django import db
from django.db import connection, transaction

from dynmodel.errors import BusyError
from dynmodel.storage.long_writes import announcing
from dynmodel.storage.state import ModelState, current_state, state_after

LOCK_TIMEOUT_SECONDS = 20
#: Writers queue behind a publish that waits, so it gives up before they do: first for the writers that are ahead of
#: it, and then for each table, where readers queue behind it too.
PUBLISH_TIMEOUT_SECONDS = 10
TABLE_TIMEOUT_SECONDS = 5
LOCK_KEY = int.from_bytes(b"dynmodel")
TURN_KEY = int.from_bytes(b"dyn turn")
IMPORT_KEY = int.from_bytes(b"dyn load")

_is_importing = ContextVar("dynmodel_is_importing", default=False)


@contextmanager
def importing() -> Iterator[None]:
    """Goes around a `writing_rows` that may take long."""
    token = _is_importing.set(True)
    try:
        yield
    finally:
        _is_importing.reset(token)


@contextmanager
def writing_rows() -> Iterator[ModelState]:
    """A transaction in which the yielded state stays the live one."""
    is_long = _is_importing.get() and not connection.in_atomic_block
    with _transaction(is_long=is_long):
        if is_long:
            _lock("pg_advisory_xact_lock_shared", IMPORT_KEY, LOCK_TIMEOUT_SECONDS)
        share = _locking("pg_advisory_xact_lock_shared", LOCK_KEY, LOCK_TIMEOUT_SECONDS)
        yield state_after(share) if connection.vendor == "postgresql" else current_state()


@contextmanager
def changing_tables() -> Iterator[ModelState]:
    """A transaction that may run DDL, with every writer shut out. On SQLite it must be the outermost one."""
    # SQLite's schema editor needs foreign keys off, and that cannot be switched inside a transaction.
    switched_off = connection.disable_constraint_checking()
    try:
        with taking_turn() as state:
            shut_out_writers()
            yield state
    finally:
        if switched_off:
            connection.enable_constraint_checking()


@contextmanager
def taking_turn() -> Iterator[ModelState]:
    """A transaction in which nobody else changes the tables. On PostgreSQL, writers go on."""
    with _transaction(is_long=not connection.in_atomic_block):
        _lock("pg_advisory_xact_lock", TURN_KEY, PUBLISH_TIMEOUT_SECONDS)
        if connection.vendor == "postgresql":
            limit_waits()
            # A table that has deferred checks waiting cannot be altered.
            connection.cursor().execute("SET CONSTRAINTS ALL IMMEDIATE")
        yield current_state()


@contextmanager
def waiting_briefly() -> Iterator[None]:
    """A transaction on PostgreSQL that raises BusyError where a publish would, if it gets no lock on a table."""
    with _transaction(is_long=False):
        limit_waits()
        yield


def shut_out_writers(seconds: float | None = None) -> None:
    """Inside `taking_turn`, until its end or a rollback to an earlier savepoint.

    `seconds` replaces the usual limits on the waits for the writers and, from here on, for each table.
    """
    for key in (IMPORT_KEY, LOCK_KEY):
        _lock("pg_advisory_xact_lock", key, seconds or PUBLISH_TIMEOUT_SECONDS)
    if connection.vendor == "postgresql":
        limit_waits(seconds)


def limit_waits(seconds: float | None = None) -> None:
    """For the rest of a transaction on PostgreSQL. By default to the limit for a table."""
    with connection.cursor() as cursor:
        cursor.execute(_limiting(seconds or TABLE_TIMEOUT_SECONDS))


@contextmanager
def _transaction(*, is_long: bool) -> Iterator[None]:
    try:
        with ExitStack() as after_commit, transaction.atomic():
            if is_long and connection.vendor == "sqlite":
                after_commit.enter_context(announcing())
            yield
    except db.Error as error:
        if busy := BusyError.instead_of(error):
            raise busy from error
        raise


def _lock(function: str, key: int, seconds: float) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(_locking(function, key, seconds))


def _locking(function: str, key: int, seconds: float) -> str:
    """The subquery runs first, and a wait reads the limit as it starts."""
    return f"SELECT {function}({key}) FROM ({_limiting(seconds)} OFFSET 0) limited"


def _limiting(seconds: float) -> str:
    return f"SELECT set_config('lock_timeout', '{seconds}s', true)"
