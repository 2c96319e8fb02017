"""The highest id that a table has given out. Retired links may still hold that of a deleted record."""

from typing import Any

from django.db import connection


def read_last_id(model: Any) -> int | None:
    """None for a table whose keys the database does not choose."""
    if _counted_column(model) is None:
        return None
    if connection.vendor == "sqlite":
        return _ask("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", model._meta.db_table) or 0
    # `pg_sequence_last_value` would keep the sequence locked, and so its table from being dropped, until the end.
    sequence = _sequence(model)
    return _ask(f"SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM {sequence}") if sequence else 0


def write_last_id(model: Any, last_id: int) -> None:
    """Never below the ids that the table has. A rollback undoes it."""
    if (column := _counted_column(model)) is None:
        return
    table, quote = model._meta.db_table, connection.ops.quote_name
    last_id = max(last_id, _ask(f"SELECT max({quote(column)}) FROM {quote(table)}") or 0)
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last_id])
        elif sequence := _sequence(model):
            # `setval` alone would outlast a rollback. After a restart it is part of the transaction.
            cursor.execute(f"ALTER SEQUENCE {sequence} RESTART")
            cursor.execute("SELECT setval(%s::regclass, %s, %s)", [sequence, max(last_id, 1), last_id > 0])


def _counted_column(model: Any) -> str | None:
    field = model._meta.auto_field
    return str(field.column) if field in model._meta.local_concrete_fields else None


def _sequence(model: Any) -> Any:
    table = connection.ops.quote_name(model._meta.db_table)
    return _ask("SELECT pg_get_serial_sequence(%s, %s)", table, _counted_column(model))


def _ask(query: str, *parameters: Any) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return cursor.fetchone()[0]
