"""Writes many rows in one transaction, and tells for each what was refused."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dynmodel.admin.cells.describing import linked_keys, seal_value
from dynmodel.admin.values import records_showing
from dynmodel.errors import BusyError, DynmodelError
from dynmodel.records.access import Access
from dynmodel.records.constraints import Clash, Problem
from dynmodel.records.queries import lock_records
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.saving import RecordWriter
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record

#: Each goes the other way, so two are enough for unique values that have all moved by a row.
_PASSES = 4


@dataclass(eq=False)
class RowWrite:
    #: None for a new record, until it is written.
    key: int | None
    inputs: dict[AttributeField, Any] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    is_changed: bool = False


def lock_shown(
    write: WriteTransaction, entity_class: EntityClass, keys: Collection[int], fields: Collection[AttributeField]
) -> dict[int, Record]:
    """Those of the records that the user sees, by id. Nobody else can change them until the transaction ends."""
    RowLocks(write.state, entity_class).lock_parents(list(keys))
    locked = lock_records(write.access.rows(entity_class).filter(pk__in=keys))
    return {each.pk: each for each in records_showing(write.access, entity_class, fields).filter(pk__in=locked)}


def seal_stored(access: Access, field: AttributeField, record: Record) -> str:
    return seal_value(field, linked_keys(access, field, record) if field.attribute.to else getattr(record, field.name))


def seal_input(field: AttributeField, value: Any) -> str:
    """The same as `seal_stored` gives once the value is stored."""
    if field.attribute.to and not isinstance(value, list):
        value = [] if value is None else [value]
    return seal_value(field, value)


def write_rows(write: WriteTransaction, entity_class: EntityClass, rows: Sequence[RowWrite]) -> None:
    """Notes each row's outcome in it. One that is refused changes nothing, and the caller decides about the others.

    A row that has problems already is only checked, so that all of them can be shown at once.
    """
    writer = RecordWriter(write, entity_class)
    writer.lock_related([row.key for row in rows if row.key is not None], (row.inputs for row in rows))
    for row in (row for row in rows if row.problems):
        row.problems += writer.value_problems(row.inputs)
    waiting = [row for row in rows if not row.problems]
    for _pass in range(_PASSES):
        for row in waiting:
            _write_row(writer, row)
        # A later row may have given up the unique value that an earlier one wants.
        clashing = [row for row in reversed(waiting) if any(isinstance(text, Clash) for _each, text in row.problems)]
        if len(clashing) in (0, len(waiting)):
            return
        waiting = clashing


def _write_row(writer: RecordWriter, row: RowWrite) -> None:
    try:
        with write_transaction():
            if row.key is None:
                row.key, row.is_changed = writer.create(row.inputs).pk, True
            else:
                row.is_changed = writer.update(writer.lock(row.key), row.inputs)
        row.problems = []
    except BusyError:
        raise
    except DynmodelError as error:
        found: Mapping[str, Sequence[str]] = error.fields or {"": [error.message]}
        row.problems = [(writer.entity_class.fields.get(name), text) for name in found for text in found[name]]
