"""Keeps writes to the rows and changes to the tables apart.

On PostgreSQL that is one advisory lock, shared by writers. SQLite lets one transaction write at a time anyway.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django import db
from django.db import connection, transaction

from dynmodel.errors import BusyError
from dynmodel.storage.state import ModelState, current_state

LOCK_TIMEOUT_SECONDS = 20
#: Writers queue behind a publish that waits, so it gives up before they do: first for the writers that are ahead of
#: it, and then for each table, where readers queue behind it too.
PUBLISH_TIMEOUT_SECONDS = 10
TABLE_TIMEOUT_SECONDS = 5
LOCK_KEY = int.from_bytes(b"dynmodel")
_LIMIT_WAITS = "SELECT set_config('lock_timeout', %s, true)"


@contextmanager
def writing_rows() -> Iterator[ModelState]:
    """A transaction in which the yielded state stays the live one."""
    with _transaction("pg_advisory_xact_lock_shared", LOCK_TIMEOUT_SECONDS):
        yield current_state()


@contextmanager
def changing_tables() -> Iterator[ModelState]:
    """A transaction that may run DDL, with every writer shut out. On SQLite it must be the outermost one."""
    # SQLite's schema editor needs foreign keys off, and that cannot be switched inside a transaction.
    switched_off = connection.disable_constraint_checking()
    try:
        with _transaction("pg_advisory_xact_lock", PUBLISH_TIMEOUT_SECONDS):
            if connection.vendor == "postgresql":
                _limit_waits(TABLE_TIMEOUT_SECONDS)
                # A table that has deferred checks waiting cannot be altered.
                connection.cursor().execute("SET CONSTRAINTS ALL IMMEDIATE")
            yield current_state()
    finally:
        if switched_off:
            connection.enable_constraint_checking()


@contextmanager
def _transaction(lock_function: str, seconds: float) -> Iterator[None]:
    try:
        with transaction.atomic():
            if connection.vendor == "postgresql":
                with connection.cursor() as cursor:
                    # One round trip. The subquery runs first, and a wait reads the limit as it starts.
                    cursor.execute(
                        f"SELECT {lock_function}(%s) FROM ({_LIMIT_WAITS} OFFSET 0) limited", [LOCK_KEY, f"{seconds}s"]
                    )
            yield
    except db.Error as error:
        if busy := BusyError.instead_of(error):
            raise busy from error
        raise


def _limit_waits(seconds: float) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_LIMIT_WAITS, [f"{seconds}s"])
