"""Reads and writes an attribute's values as they are stored, whether in columns or in link tables."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from django.db import connection

from dynmodel.storage.catalogue import SOURCE, TARGET, Column, StoredAttribute
from dynmodel.storage.marks import make_mark
from dynmodel.storage.physical import field_name, link_rows, stored_rows

BATCH_SIZE = 1000


class Written(Protocol):
    id: int
    value: Any
    origin: int | None


def read_generations(table: str, stored: StoredAttribute | None) -> Iterator[list[tuple[int, list[Any], list[Any]]]]:
    """In batches, by id: each record's id, its value in every generation, and the marks between those."""
    generations = stored.generations if stored else []
    marks = [each.marks_column for each in stored.originals] if stored else []
    columns = [each for each in (*generations, *marks) if not each.is_table]
    rows = stored_rows(table, columns).order_by("id")
    rows = rows.values("id", *map(field_name, columns))
    links = {field_name(each): link_rows(each) for each in generations if each.is_table}
    value_names, mark_names = ([field_name(each) for each in group] for group in (generations, marks))
    batch = list(rows[:BATCH_SIZE])
    while batch:
        for name, pairs in links.items():
            targets = defaultdict(list)
            within = {f"{field_name(SOURCE)}__range": (batch[0]["id"], batch[-1]["id"])}
            for source, target in pairs.filter(**within).values_list(field_name(SOURCE), field_name(TARGET)):
                targets[source].append(target)
            for row in batch:
                row[name] = tuple(sorted(targets[row["id"]])) or None
        yield [(row["id"], [row[name] for name in value_names], [row[name] for name in mark_names]) for row in batch]
        batch = list(rows.filter(id__gt=batch[-1]["id"])[:BATCH_SIZE])


def write_generation(
    batches: Iterable[Sequence[Written]], before: StoredAttribute | None, table: str, into: Column, marks: str = ""
) -> None:
    """Puts the values into an empty column of `table`, or into an empty link table."""
    quote = connection.ops.quote_name
    rows = link_rows(into) if into.is_table else stored_rows(table, [into])
    field = rows.model._meta.get_field(field_name(TARGET if into.is_table else into))
    # A record that was added while the attribute was retired has no earlier value to go back to.
    last_id = before.last_id if before and before.retired else math.inf
    for cells in batches:
        columns: dict[str, list[Any]] = {}
        if marks:
            columns[marks] = [make_mark(cell.value, cell.origin) if cell.id <= last_id else None for cell in cells]
        if not into.is_table:
            columns[into.name] = [field.get_db_prep_save(cell.value, connection) for cell in cells]
        with connection.cursor() as cursor:
            if into.is_table:
                pairs = [
                    (cell.id, field.get_db_prep_save(key, connection)) for cell in cells for key in cell.value or ()
                ]
                cursor.executemany(f"INSERT INTO {quote(into.name)} ({SOURCE}, {TARGET}) VALUES (%s, %s)", pairs)
            if columns:
                assignments = ", ".join(f"{quote(name)} = %s" for name in columns)
                updates = list(zip(*columns.values(), (cell.id for cell in cells), strict=True))
                cursor.executemany(f"UPDATE {quote(table)} SET {assignments} WHERE id = %s", updates)
