"""Plain SQL, for the statements of a publish that the ORM cannot write or would make slow."""

from collections.abc import Sequence
from typing import Any

from django.db import connection

BATCH_SIZE = 1000


def quote(name: str) -> str:
    return connection.ops.quote_name(name)


def execute(sql: str, parameters: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
    """Returns the rows, if the statement gives any. Without `parameters`, a percent sign needs no escape."""
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall()) if cursor.description else []


def insert_rows(table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """The values must be ready for the database."""
    if not rows:
        return
    target = f"{quote(table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", rows)
            return
        with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
