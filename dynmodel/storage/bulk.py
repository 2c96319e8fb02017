"""Writes many checked rows at once, with ids that the caller has chosen. It applies no check of its own."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import DEFAULT_DB_ALIAS, IntegrityError, connection, connections, transaction

#: The drivers take these as they are, which spares a call for each value.
_PLAIN_FIELDS = ("CharField", "TextField", "BigIntegerField", "BigAutoField", "FloatField", "BooleanField")
_ADAPTED_FIELDS = ("DecimalField", "DateField")


def last_id(model: Any) -> int:
    """The highest id that the table has ever given out."""
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id')::regclass)", [table])
        return cursor.fetchone()[0] or 0


def reserve_ids(model: Any, up_to: int) -> None:
    """Makes sure that later records get higher ids. SQLite sees to that by itself."""
    if connection.vendor == "postgresql" and up_to > last_id(model):
        with connection.cursor() as cursor:
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [model._meta.db_table, up_to])


def defer_foreign_keys() -> None:
    """Lets records point at others that the same transaction has yet to insert."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET CONSTRAINTS ALL DEFERRED")


def insert_rows(model: Any, columns: Mapping[Any, Sequence[Any]]) -> bool:
    """`columns` has the values under each field. Returns False if it left out rows that broke a unique constraint."""
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(quote(field.column) for field in columns)})"
    insert = f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})"
    rows = list(zip(*(_prepared(field, values) for field, values in columns.items()), strict=True))
    with connection.cursor() as cursor:
        try:
            with transaction.atomic():
                if connection.vendor == "sqlite":
                    cursor.executemany(insert, rows)
                else:
                    with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                        for row in rows:
                            copy.write_row(row)
        except IntegrityError:
            cursor.executemany(f"{insert} ON CONFLICT DO NOTHING", rows)
            return False
    return True


def delete_rows(model: Any, keys: Sequence[int]) -> None:
    """With no cascade."""
    with connection.cursor() as cursor:
        table = connection.ops.quote_name(model._meta.db_table)
        cursor.executemany(f"DELETE FROM {table} WHERE id = %s", [(key,) for key in keys])


def _prepared(field: Any, values: Sequence[Any]) -> Sequence[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    kind = (field.target_field if field.is_relation else field).get_internal_type()
    if codes := getattr(field, "codes_by_name", None):
        return list(map(codes.get, values))
    if kind in (*_PLAIN_FIELDS, *_ADAPTED_FIELDS):
        return values
    if kind == "DateTimeField" and (database.vendor != "sqlite" or database.timezone_name == "UTC"):
        return [_utc_text(value) for value in values] if database.vendor == "sqlite" else values
    return [None if value is None else field.get_db_prep_save(value, database) for value in values]


def _utc_text(moment: datetime | None) -> str | None:
    """As Django stores it on SQLite. Every parser gives its moments in UTC."""
    return moment and moment.isoformat(" ").removesuffix("+00:00")  # type: ignore[return-value]
