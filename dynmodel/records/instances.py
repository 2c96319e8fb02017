"""A checked save of a model instance that host code has filled in."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from dynmodel.errors import NotFoundError
from dynmodel.records.access import unrestricted
from dynmodel.records.automations.triggering import triggering
from dynmodel.records.orm import live_class
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.records.saving import RecordWriter
from dynmodel.records.tables import StoredTable
from dynmodel.records.transactions import open_transaction, write_transaction
from dynmodel.schema.names import quote
from dynmodel.storage import bulk
from dynmodel.storage.classes.entity_class import Record


@retry_deadlocks
def save_instance(
    record: Record, links: Mapping[str, Sequence[Any]], *, links_may_follow: bool
) -> Callable[[], None] | None:
    """Gives `record` its id and defaults once all has gone well. Returns the check of its links, if that is put off."""
    kept, outer = record._entity_class, open_transaction()
    manys = {key: each for name, each in kept.fields.items() if each.is_many for key in (name, each.name)}
    if unknown := links.keys() - manys.keys():
        raise TypeError(f"{kept.entity.name} has no `many` named {quote(min(unknown))}.")
    # Takes over the id of a linked record that was saved after it was assigned.
    record._prepare_related_fields_for_save(operation_name="save")  # type: ignore[attr-defined]
    with write_transaction(unrestricted(), actor=outer and outer.actor) as write, triggering(write) as outcome:
        entity_class = live_class(kept, write.state)
        writer, live = RecordWriter(write, entity_class), StoredTable.of(entity_class).fields
        columns = {live[each.attribute.uid]: each for each in kept.fields.values() if each.is_column}
        inputs = {each: getattr(record, own.field.attname) for each, own in columns.items()}
        inputs |= {live[manys[name].attribute.uid]: list(linked) for name, linked in links.items()}
        stored = None
        if record.pk is not None:
            with suppress(NotFoundError):
                stored = writer.lock(record.pk)
        is_put_off = links_may_follow and stored is None
        if stored is None:
            waiting = [
                each for each, own in columns.items() if each.attribute.default_formula and own.is_empty_in(record)
            ]
            if record.pk is not None:
                bulk.reserve_ids(entity_class.model, int(record.pk))
            given = {each: value for each, value in inputs.items() if each not in waiting}
            stored = writer.create(given, key=record.pk and int(record.pk), check=False)
        else:
            writer.update(stored, inputs, check=False)
        writer.check(stored, links=not is_put_off)
    outcome.show(stored)
    for each, own in columns.items():
        value = getattr(stored, each.field.attname)
        setattr(record, own.field.attname, value.name if each.attribute.type == "file" else value)
    record.pk, record._state.adding, record._state.db = stored.pk, False, stored._state.db
    record._forget_results()
    return partial(writer.check_links, stored) if is_put_off else None
