"""How the code that writes records has their automations run. It costs no query unless an entity has some."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dynmodel.records.automations.events import Events, RecordKey
from dynmodel.records.tables import StoredTable
from dynmodel.records.transactions import WriteTransaction


class Outcome:
    """What the automations of a `triggering` block have done, once it has ended."""

    def __init__(self, changed: set[RecordKey] | None = None) -> None:
        self.changed = changed or set()

    def show(self, record: Any) -> None:
        """Gives an object, whose class may be of an earlier version, the values that they have left in its record."""
        if not self.changed or record.pk is None:
            return
        own, key = record._entity_class, record._meta.pk.to_python(record.pk)
        for entity_class in {each for each, pk in self.changed if pk == key and each.entity.uid == own.entity.uid}:
            table = StoredTable.of(entity_class)
            columns = {each.attribute.uid: each for each in own.fields.values() if each.is_column}
            for uid, value in table.read([key], columns).get(key, {}).items():
                setattr(record, columns[uid].field.attname, table.python_value(table.fields[uid], value))
            record._forget_results()


@contextmanager
def triggering(write: WriteTransaction) -> Iterator[Outcome]:
    """The block is one action, whose automations run as it ends. Inside another such block, they wait for that one.

    Raises AutomationRefusedError, and the caller then rolls back.
    """
    outcome = Outcome()
    if write.events:
        with write.events[-1].savepoint():
            yield outcome
        return
    write.events.append(Events())
    try:
        yield outcome
        outcome.changed = run_automations(write).changed
    finally:
        write.events.clear()


def events_of(write: WriteTransaction) -> Events:
    """Where to note a write. Outside `triggering`, as in a rehearsal, nothing comes of it."""
    return write.events[-1] if write.events else Events()


def run_automations(write: WriteTransaction) -> Outcome:
    """Runs now what the open `triggering` block would run as it ends."""
    if not (events := write.events[-1]):
        return Outcome()
    # The steps write through `RecordWriter`, which imports this module.
    from dynmodel.records.automations.running import Chain

    write.events[-1] = Events()
    return Outcome(Chain(write).follow(events))
