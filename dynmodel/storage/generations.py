"""Reads and writes an attribute's values as they are stored, whether in columns or in link tables."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from django.db import DEFAULT_DB_ALIAS, connection, connections

from dynmodel.storage.catalogue import SOURCE, TARGET, Column, StoredAttribute
from dynmodel.storage.marks import make_mark
from dynmodel.storage.physical import field_name, link_rows, stored_rows

BATCH_SIZE = 1000
_KEYS_AT_A_TIME = 20 * BATCH_SIZE


class Written(Protocol):
    id: int
    value: Any
    origin: int | None


def read_generations(
    table: str, stored: StoredAttribute | None, unless: str = ""
) -> Iterator[list[tuple[int, list[Any], list[Any]]]]:
    """In batches, by id: each record's id, its value in every generation, and the marks between those.

    `unless` is an SQL condition for rows to pass over.
    """
    generations = stored.generations if stored else []
    marks = [each.marks_column for each in stored.originals] if stored else []
    columns = [each for each in (*generations, *marks) if not each.is_table]
    rows = stored_rows(table, columns).order_by("id")
    rows = rows.values("id", *map(field_name, columns))
    links = {field_name(each): link_rows(each) for each in generations if each.is_table}
    value_names, mark_names = ([field_name(each) for each in group] for group in (generations, marks))
    for batch in _batches_except(rows, unless) if unless else _batches(rows):
        for name, pairs in links.items():
            targets = defaultdict(list)
            within = {f"{field_name(SOURCE)}__range": (batch[0]["id"], batch[-1]["id"])}
            for source, target in pairs.filter(**within).values_list(field_name(SOURCE), field_name(TARGET)):
                targets[source].append(target)
            for row in batch:
                row[name] = tuple(sorted(targets[row["id"]])) or None
        yield [(row["id"], [row[name] for name in value_names], [row[name] for name in mark_names]) for row in batch]


def _batches(rows: Any) -> Iterator[list[dict[str, Any]]]:
    batch = list(rows[:BATCH_SIZE])
    while batch:
        yield batch
        batch = list(rows.filter(id__gt=batch[-1]["id"])[:BATCH_SIZE])


def _batches_except(rows: Any, condition: str) -> Iterator[list[dict[str, Any]]]:
    """Many ids are asked for at once, since the database may go through the whole table to find them."""
    table, after = connection.ops.quote_name(rows.model._meta.db_table), ""
    while True:
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT id FROM {table} WHERE ({condition}) IS NOT TRUE {after} ORDER BY id LIMIT {_KEYS_AT_A_TIME}"
            )
            keys = [key for (key,) in cursor.fetchall()]
        for start in range(0, len(keys), BATCH_SIZE):
            # A review takes no lock, so they may have been deleted since.
            if batch := list(rows.filter(id__in=keys[start : start + BATCH_SIZE])):
                yield batch
        if len(keys) < _KEYS_AT_A_TIME:
            return
        after = f"AND id > {keys[-1]}"


def write_generation(
    batches: Iterable[Sequence[Written]], before: StoredAttribute | None, table: str, into: Column, marks: str = ""
) -> None:
    """Puts the values into an empty column of `table`, or into an empty link table."""
    # Looked up once: the `connection` proxy is too slow to go through for every value.
    database = connections[DEFAULT_DB_ALIAS]
    rows = link_rows(into) if into.is_table else stored_rows(table, [into])
    field = rows.model._meta.get_field(field_name(TARGET if into.is_table else into))
    # A record that was added while the attribute was retired has no earlier value to go back to.
    last_id = before.last_id if before and before.retired else math.inf
    for cells in batches:
        columns: dict[tuple[str, str], list[Any]] = {}
        if marks:
            columns[marks, "text"] = [
                make_mark(each.value, each.origin) if each.id <= last_id else None for each in cells
            ]
        if into.is_table:
            pairs = [(each.id, field.get_db_prep_save(key, database)) for each in cells for key in each.value or ()]
            _insert_links(into.name, pairs)
        else:
            columns[into.name, field.db_type(database)] = [
                field.get_db_prep_save(each.value, database) for each in cells
            ]
        if columns:
            _update(table, [each.id for each in cells], columns)


def _insert_links(table: str, pairs: Sequence[tuple[int, Any]]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {connection.ops.quote_name(table)} ({SOURCE}, {TARGET}) VALUES (%s, %s)", pairs
        )


def _update(table: str, keys: list[int], columns: dict[tuple[str, str], list[Any]]) -> None:
    """`columns` has a list of values, one for each key, under each column's name and type."""
    table, *names = map(connection.ops.quote_name, (table, *(name for name, _ in columns)))
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            assignments = ", ".join(f"{name} = %s" for name in names)
            cursor.executemany(
                f"UPDATE {table} SET {assignments} WHERE id = %s", list(zip(*columns.values(), keys, strict=True))
            )
            return
        # One statement for the batch, since each of them is a round trip.
        assignments = ", ".join(f"{name} = given.{name}" for name in names)
        arrays = ", ".join(f"%s::{kind}[]" for _, kind in columns)
        cursor.execute(
            f"UPDATE {table} SET {assignments} FROM unnest({arrays}, %s::bigint[]) given({', '.join(names)}, id) "
            f"WHERE {table}.id = given.id AND {table}.id = ANY(%s::bigint[])",
            [*columns.values(), keys, keys],
        )
