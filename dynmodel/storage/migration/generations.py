"""Reads and writes an attribute's values as they are stored, in columns, link tables or the table of originals."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from django.db import DEFAULT_DB_ALIAS, connection, connections

from dynmodel.storage.catalogue import SOURCE, TARGET, Column, StoredAttribute
from dynmodel.storage.migration.originals import History, delete_slots, read_originals, write_originals
from dynmodel.storage.migration.sql import BATCH_SIZE, execute, insert_rows, quote
from dynmodel.storage.physical import field_name, link_rows, stored_field, stored_rows

_KEYS_AT_A_TIME = 20 * BATCH_SIZE


class Written(Protocol):
    id: int
    value: Any


@dataclass
class Value:
    id: int
    value: Any


def read_generations(table: str, stored: StoredAttribute | None, only: str = "") -> Iterator[list[History]]:
    """In batches, by id. `only` is the SQL from FROM to the end of WHERE that picks the rows, if not all are wanted."""
    columns = stored.storage() if stored else []
    plain = [each for each in columns if not each.is_table]
    rows = stored_rows(table, plain).order_by("id").values("id", *map(field_name, plain))
    links = {field_name(each): link_rows(each) for each in columns if each.is_table}
    originals = stored.originals if stored else ()
    value_names = [None if each.slot else field_name(each.column) for each in originals]
    value_names += [field_name(stored.column)] if stored else []
    mark_names = [None if each.slot else field_name(each.marks) for each in originals]
    for batch in _batches_of(rows, only) if only else _batches(rows):
        for name, pairs in links.items():
            targets = defaultdict(list)
            within = {f"{field_name(SOURCE)}__range": (batch[0]["id"], batch[-1]["id"])}
            for source, target in pairs.filter(**within).values_list(field_name(SOURCE), field_name(TARGET)):
                targets[source].append(target)
            for row in batch:
                row[name] = tuple(sorted(targets[row["id"]])) or None
        histories = [(row["id"], [*map(row.get, value_names)], [*map(row.get, mark_names)]) for row in batch]
        if stored:
            read_originals(stored, histories)
        yield histories


def read_histories(table: str, stored: StoredAttribute, keys: Collection[int]) -> Iterator[History]:
    """Those of a few records."""
    only = f"FROM {quote(table)} WHERE id IN ({', '.join(f'{key:d}' for key in keys)})"
    for histories in read_generations(table, stored, only) if keys else ():
        yield from histories


def write_histories(table: str, stored: StoredAttribute, histories: Sequence[History]) -> None:
    """Replaces the originals and marks of a few records that have just been inserted."""
    delete_slots(stored.originals, [key for key, _, _ in histories])
    for at, original in enumerate(stored.originals):
        if original.slot:
            write_originals(stored, at, histories)
        else:
            write_generation([Value(key, values[at]) for key, values, _ in histories], table, original.column)
            write_generation([Value(key, marks[at]) for key, _, marks in histories], table, original.marks_column)


def _batches(rows: Any) -> Iterator[list[dict[Any, Any]]]:
    batch = list(rows[:BATCH_SIZE])
    while batch:
        yield batch
        batch = list(rows.filter(id__gt=batch[-1]["id"])[:BATCH_SIZE])


def _batches_of(rows: Any, only: str) -> Iterator[list[dict[Any, Any]]]:
    """Many ids are asked for at once, since the database may go through the whole table to find them."""
    after = ""
    while True:
        keys = [key for (key,) in execute(f"SELECT id {only} {after} ORDER BY id LIMIT {_KEYS_AT_A_TIME}")]
        for start in range(0, len(keys), BATCH_SIZE):
            # A review takes no lock, so they may have been deleted since.
            if batch := list(rows.filter(id__in=keys[start : start + BATCH_SIZE])):
                yield batch
        if len(keys) < _KEYS_AT_A_TIME:
            return
        after = f"AND id > {keys[-1]}"


def write_generation(cells: Sequence[Written], table: str, into: Column) -> None:
    """Puts the values into an empty column of `table`, or into an empty link table."""
    # Looked up once: the `connection` proxy is too slow to go through for every value.
    database, field = connections[DEFAULT_DB_ALIAS], stored_field(into.shape)
    if into.is_table:
        pairs = [(each.id, field.get_db_prep_save(key, database)) for each in cells for key in each.value or ()]
        insert_rows(into.name, (SOURCE, TARGET), pairs)
        return
    keys, values = [each.id for each in cells], [field.get_db_prep_save(each.value, database) for each in cells]
    table, name = quote(table), quote(into.name)
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.executemany(f"UPDATE {table} SET {name} = %s WHERE id = %s", list(zip(values, keys, strict=True)))
        return
    # One statement for the batch, since each of them is a round trip.
    execute(
        f"UPDATE {table} SET {name} = given.value FROM unnest(%s::{field.db_type(database)}[], %s::bigint[]) "
        f"given(value, id) WHERE {table}.id = given.id AND {table}.id = ANY(%s::bigint[])",
        [values, keys, keys],
    )


def move_inline_originals(table: str, before: StoredAttribute, after: StoredAttribute) -> None:
    """Copies the originals that are inline in `before` to the slots that they have in `after`."""
    left = []
    for generation, (old, new) in enumerate(zip(before.originals, after.originals, strict=False)):
        if old.slot or not new.slot:
            continue
        if old.column.shape.family[0] in ("text", "integer", "enum"):
            # Both databases spell these as Python does.
            execute(
                f"INSERT INTO {quote(new.slot.table)} (slot, id, value, mark) SELECT {new.slot.number}, id, "
                f"CAST({quote(old.column.name)} AS text), {quote(old.marks)} FROM {quote(table)}"
            )
        else:
            left.append(generation)
    for histories in read_generations(table, before) if left else ():
        for generation in left:
            write_originals(after, generation, histories)
