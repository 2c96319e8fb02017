"""Reads every table as it was at one moment, and holds up neither a writer nor a publish.

PostgreSQL keeps a table locked against DDL until the transaction that has read it ends. So the rows are read in short
statements, and a rollback to a savepoint after each gives the lock back and keeps the moment. A snapshot does not hide
DDL, so each table is then checked to be still the one of that moment.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction

BATCH_ROWS = 500

#: The catalogs' rows are those of the snapshot, while these functions tell how things are now.
_COLUMNS_IN_PLACE = """
    SELECT attname FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE pg_class.oid = to_regclass(%s) AND relfilenode = coalesce(pg_relation_filenode(pg_class.oid), 0)
    AND attname = (pg_identify_object_as_address('pg_class'::regclass, pg_class.oid, attnum)).object_names[3]
"""
_COLUMNS_THEN = """
    SELECT attname FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relname = %s AND relnamespace IN (SELECT oid FROM pg_namespace WHERE nspname = ANY(current_schemas(false)))
"""


class OvertakenError(Exception):
    """A table has been rewritten, replaced or dropped since the moment of the snapshot."""


@contextmanager
def snapshot() -> Iterator[None]:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            # `atomic` would take the write lock.
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
            return
        with transaction.atomic():
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            # Under a host's own limits, a long backup would fail and floats would lose digits.
            for limit in ("statement", "lock", "idle_in_transaction_session"):
                cursor.execute(f"SET LOCAL {limit}_timeout = 0")
            cursor.execute("SET LOCAL extra_float_digits = 3")
            cursor.execute("SAVEPOINT unlocked")
            yield


def release_tables() -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ROLLBACK TO SAVEPOINT unlocked")


def batches(table: str, values: Sequence[str], keys: Sequence[str]) -> Iterator[list[list[Any]]]:
    """The arguments are SQL. The rows come in the order of `keys`."""
    order, start, last = ", ".join(keys), "", list[Any]()
    with connection.cursor() as cursor:
        while True:
            query = f"SELECT {', '.join(values)}, {order} FROM {table} ".replace("%", "%%")
            cursor.execute(f"{query}{start}ORDER BY {order} LIMIT {BATCH_ROWS}", last)
            rows = cursor.fetchall()
            release_tables()
            yield [list(row[: len(values)]) for row in rows]
            if len(rows) < BATCH_ROWS:
                return
            start, last = f"WHERE ({order}) > ({', '.join(['%s'] * len(keys))}) ", list(rows[-1][len(values) :])


@contextmanager
def reading(table: str, columns: Collection[str]) -> Iterator[None]:
    """Raises OvertakenError in place of whatever the block has made of such a table, an error included."""
    try:
        yield
    except Exception:
        _require_in_place(table, columns)
        raise
    _require_in_place(table, columns)


def _require_in_place(table: str, columns: Collection[str]) -> None:
    if connection.vendor != "postgresql":
        return
    release_tables()
    with connection.cursor() as cursor:
        cursor.execute(_COLUMNS_IN_PLACE, [connection.ops.quote_name(table)])
        if moved := set(columns).difference(name for (name,) in cursor.fetchall()):
            # One that was missing even then is damage, which another try would not mend.
            cursor.execute(_COLUMNS_THEN, [table])
            if moved.intersection(name for (name,) in cursor.fetchall()):
                raise OvertakenError(table)
