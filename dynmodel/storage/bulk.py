"""Writes many checked rows at once, with ids that the caller has chosen. It applies no check of its own."""

from collections.abc import Collection, Iterator, Mapping, Sequence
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


def next_ids(model: Any, given: Sequence[int | None]) -> list[int]:
    """An id for each None among `given`, for rows that are about to be inserted in this order."""
    count = given.count(None)
    if connection.vendor == "sqlite":
        first = max(last_id(model), *(key or 0 for key in given)) + 1
        new: Iterator[int] = iter(range(first, first + count))
    else:
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)) FROM generate_series(1, %s)",
                [model._meta.db_table, count],
            )
            new = iter(sorted(key for (key,) in cursor.fetchall()))
    return [next(new) if key is None else key for key in given]


def insert_rows(model: Any, columns: Mapping[Any, Sequence[Any]]) -> bool:
    """`columns` has the values under each field. Returns False if it left out rows that broke a unique constraint."""
    try:
        with transaction.atomic():
            insert_all(model, columns)
    except IntegrityError:
        with connection.cursor() as cursor:
            cursor.executemany(f"{_insert(model, columns)} ON CONFLICT DO NOTHING", _rows(columns))
        return False
    return True


def insert_all(model: Any, columns: Mapping[Any, Sequence[Any]]) -> None:
    """As `insert_rows`, but raises IntegrityError, and the caller then rolls back."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(_insert(model, columns), _rows(columns))
        else:
            with connection.wrap_database_errors, cursor.copy(f"COPY {_target(model, columns)} FROM STDIN") as copy:
                for row in _rows(columns):
                    copy.write_row(row)


def update_rows(model: Any, keys: Sequence[int], columns: Mapping[Any, Sequence[Any]], *, in_order: bool) -> None:
    """Gives each row its own values. `in_order` is slower, and is for rows that may pass a unique value on."""
    if not columns:
        return
    quote = connection.ops.quote_name
    table, names = quote(model._meta.db_table), [quote(field.column) for field in columns]
    values = [*(_prepared(field, column) for field, column in columns.items()), keys]
    with connection.cursor() as cursor:
        if in_order or connection.vendor == "sqlite":
            assignments = ", ".join(f"{name} = %s" for name in names)
            cursor.executemany(f"UPDATE {table} SET {assignments} WHERE id = %s", list(zip(*values, strict=True)))
        else:
            # With no length in the cast, a value that is too long is refused and not cut.
            types = [*(field.db_type(connection).partition("(")[0] for field in columns), "bigint"]
            given = f"unnest({', '.join(f'%s::{each}[]' for each in types)}) given ({', '.join(names)}, id)"
            assignments = ", ".join(f"{name} = given.{name}" for name in names)
            cursor.execute(
                f"UPDATE {table} SET {assignments} FROM {given} WHERE {table}.id = given.id AND {table}.id = ANY(%s)",
                [*map(list, values), list(keys)],
            )


def delete_rows(model: Any, keys: Sequence[int]) -> None:
    """With no cascade."""
    with connection.cursor() as cursor:
        table = connection.ops.quote_name(model._meta.db_table)
        cursor.executemany(f"DELETE FROM {table} WHERE id = %s", [(key,) for key in keys])


def _target(model: Any, fields: Collection[Any]) -> str:
    quote = connection.ops.quote_name
    return f"{quote(model._meta.db_table)} ({', '.join(quote(field.column) for field in fields)})"


def _insert(model: Any, fields: Collection[Any]) -> str:
    return f"INSERT INTO {_target(model, fields)} VALUES ({', '.join(['%s'] * len(fields))})"


def _rows(columns: Mapping[Any, Sequence[Any]]) -> list[tuple[Any, ...]]:
    return list(zip(*(_prepared(field, values) for field, values in columns.items()), strict=True))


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
