"""The table beside an entity's own that holds the values which publishes have rewritten, and their marks.

It has one row for each original and record, so the entity's table never grows by a conversion. Values are kept as text,
which reads the same on both databases. Nothing ties a row to its record: it outlives a delete, until a purge
or an erasure.
"""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from django.db import models

from dynmodel.schema.conversions import Shape
from dynmodel.storage.catalogue import SOURCE, Original, Slot, StoredAttribute, Table
from dynmodel.storage.classes.fields import private_registry
from dynmodel.storage.migration.sql import BATCH_SIZE, execute, insert_rows, quote
from dynmodel.storage.physical import field_name, filled_values, link_rows, stored_rows, table_model

#: A record's id, its value in every generation, and the marks between those.
History = tuple[int, list[Any], list[Any]]

COLUMNS = ("slot", "id", "value", "mark")


def originals_model(table: str) -> Any:
    fields: dict[str, Any] = {
        "pk": models.CompositePrimaryKey("slot", "record"),
        "slot": models.IntegerField(),
        "record": models.BigIntegerField(db_column="id"),
        "value": models.TextField(null=True),
        "mark": models.TextField(null=True),
    }
    return table_model(table, fields, private_registry())


def as_text(value: Any, shape: Shape) -> str | None:
    """Stored originals depend on this spelling. PostgreSQL can cast it to the column's type."""
    if value is None:
        return None
    write = shape.item_definition.original_spelling.write
    return json.dumps(list(map(write, value))) if shape.type == "many" else str(write(value))


def text_parser(shape: Shape) -> Callable[[str], Any]:
    parse = shape.item_definition.original_spelling.read
    return (lambda text: tuple(map(parse, json.loads(text)))) if shape.type == "many" else parse


def read_originals(stored: StoredAttribute, histories: Sequence[History]) -> None:
    """Fills in the values and marks that are kept here. `histories` is ordered by id."""
    slots = {each.slot.number: each.slot for each in stored.originals if each.slot}
    if not slots:
        return
    keys = [key for key, _, _ in histories]
    # The range keeps PostgreSQL on the index while the table has no statistics.
    rows = execute(
        f"SELECT slot, id, value, mark FROM {quote(slots[min(slots)].table)} "
        f"WHERE slot IN ({_listed(slots)}) AND id IN ({_listed(keys)}) AND id BETWEEN {keys[0]} AND {keys[-1]}"
    )
    found = {(number, key): (text, mark) for number, key, text, mark in rows}
    for generation, original in enumerate(stored.originals):
        if (slot := original.slot) is None:
            continue
        parse = text_parser(original.column.shape)
        for key, values, marks in histories:
            if row := found.get((slot.number, key)):
                values[generation], marks[generation] = None if row[0] is None else parse(row[0]), row[1]
            else:
                values[generation], marks[generation] = _implied(stored, slot, values, marks)


def write_originals(stored: StoredAttribute, generation: int, histories: Sequence[History]) -> None:
    """Keeps each record's value and mark of that generation, unless reading would give the same without a row."""
    slot, shape = stored.originals[generation].slot, stored.originals[generation].column.shape
    assert slot is not None
    rows = []
    for key, values, marks in histories:
        text, (implied, implied_mark) = as_text(values[generation], shape), _implied(stored, slot, values, marks)
        if marks[generation] != implied_mark or text != as_text(implied, shape):
            rows.append((slot.number, key, text, marks[generation]))
    insert_rows(slot.table, COLUMNS, rows)


def _implied(stored: StoredAttribute, slot: Slot, values: list[Any], marks: list[Any]) -> tuple[Any, str | None]:
    """The value and mark of a record that has no row in `slot`."""
    if slot.repeats is None:
        return None, None
    earlier, mark = stored.originals[slot.repeats].slot, marks[slot.repeats]
    if earlier and mark and mark.startswith(f"{earlier.origin}:"):
        mark = f"{slot.origin}:{mark.partition(':')[2]}"
    return values[slot.repeats], mark


def blank_deleted_records(table: str, stored: StoredAttribute, only: str) -> None:
    """A record that is deleted now has no value in the newest original, so an older one must not stand in for it.

    `only` is SQL on the `id` of the records to look at.
    """
    slot = earlier = stored.originals[-1].slot
    numbers = []
    while earlier and earlier.repeats is not None and (earlier := stored.originals[earlier.repeats].slot):
        numbers.append(earlier.number)
    if slot and numbers:
        kept, among = quote(slot.table), f"slot IN ({_listed(numbers)})"
        execute(
            f"INSERT INTO {kept} (slot, id) SELECT {slot.number}, id FROM {kept} o "
            f"WHERE {among} AND {only} AND coalesce(value, mark) IS NOT NULL "
            f"AND NOT EXISTS (SELECT 1 FROM {quote(table)} r WHERE r.id = o.id) "
            f"AND NOT EXISTS (SELECT 1 FROM {kept} n WHERE n.{among} AND n.id = o.id AND n.slot > o.slot)"
        )


def count_originals(table: Table, stored: StoredAttribute) -> int:
    """How many values are kept for the attribute, those of deleted records included."""
    return sum(
        _kept_values(each.slot).count() if each.slot else filled_values(table.name, each.column, 0)[0]
        for each in stored.originals
    )


def file_paths(table: Table) -> Iterator[str]:
    """Those that any record holds or held, within the uploads."""
    for column in table.columns():
        if column.shape.type == "file":
            paths = stored_rows(table.name, [column]).values_list(field_name(column), flat=True)
            yield from filter(None, paths.iterator())
    for original in table.originals():
        if original.slot and original.column.shape.type == "file":
            yield from filter(None, _kept_values(original.slot).iterator())


def _kept_values(slot: Slot) -> Any:
    rows = originals_model(slot.table).objects.filter(slot=slot.number, value__isnull=False)
    return rows.values_list("value", flat=True)


def erase_originals(table: Table, record_ids: Collection[int]) -> None:
    """Deletes every original of these records, whether or not the records still exist. It cannot be undone.

    Must run inside `locks.writing_rows`, with `table` from the state that it yields. A later restore converts the
    present values of such a record.
    """
    keys, originals = sorted(record_ids), table.originals()
    inline = [column for each in originals for column in each.inline_storage()]
    nulls = ", ".join(f"{quote(column.name)} = NULL" for column in inline if not column.is_table)
    for start in range(0, len(keys), BATCH_SIZE):
        batch = keys[start : start + BATCH_SIZE]
        delete_slots(originals, batch)
        if nulls:
            execute(f"UPDATE {quote(table.name)} SET {nulls} WHERE id IN ({_listed(batch)})")
        for links in inline:
            if links.is_table:
                link_rows(links).filter(**{f"{field_name(SOURCE)}__in": batch}).delete()


def delete_slots(originals: Sequence[Original], keys: Collection[int] | None = None) -> None:
    """Deletes the rows of these originals, which are all of one entity: those of some records, or of all."""
    condition = "" if keys is None else f"AND id IN ({_listed(keys)})"
    if slots := [each.slot for each in originals if each.slot]:
        numbers = _listed([slot.number for slot in slots])
        execute(f"DELETE FROM {quote(slots[0].table)} WHERE slot IN ({numbers}) {condition}")


def _listed(numbers: Collection[int]) -> str:
    return ", ".join(f"{number:d}" for number in numbers)
