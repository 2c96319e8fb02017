"""Appends to the log, in the transaction of the write itself."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.utils import timezone
from pydantic_core import to_json

from dynmodel.records.access import Access, unrestricted
from dynmodel.records.changelog.encoding import Values, differing, is_same
from dynmodel.records.changelog.horizon import HOLD_FEED
from dynmodel.records.changelog.inline_originals import read_inline
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import Change
from dynmodel.records.tables import StoredTable, batched
from dynmodel.records.transactions import WriteTransaction
from dynmodel.signals import record_changed
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.state import ModelState

#: A record's id, and its values before and after.
_Entry = tuple[int | None, Values, Values]


class ChangeLog:
    """For the writes of one transaction to one entity. Call it after the write, while the rows are locked."""

    def __init__(self, write: WriteTransaction, entity_class: EntityClass, *, side_effects: bool = False) -> None:
        self._write, self._side_effects = write, side_effects
        self.table = StoredTable.of(entity_class)
        self._entity = entity_class.entity
        self._shape_set: int | None = None

    def created(self, records: Mapping[int, Values], action: str = Change.Action.CREATE) -> None:
        self._append(action, ((key, {}, _filled(values)) for key, values in records.items()))

    def deleted(self, records: Mapping[int, Values]) -> None:
        """Unlike the others, this is called just before the write."""
        stored = self._write.state.catalogue.tables[self._entity.uid]
        inline = read_inline(stored, records) if self._entity.history.keep_days else {}
        entries = ((key, _filled(values) | inline.get(key, {}), Values()) for key, values in records.items())
        self._append(Change.Action.DELETE, entries)

    def erased(self, keys: Iterable[int]) -> None:
        """Tells the feed that the records are gone, and nothing else of them."""
        for batch in batched(keys):
            self._insert(Change.Action.DELETE, [(key, {}, {}) for key in batch], False)

    def updated(self, before: Mapping[int, Values], after: Mapping[int, Values]) -> int:
        """Logs the values that differ, and returns in how many records they do."""
        entries: list[_Entry] = []
        for key, new in after.items():
            old = before[key]
            if len(uids := differing(old, new)) == len(old) > 0:
                entries.append((key, old.copy(), new.copy()))
            elif uids:
                entries.append((key, {uid: old[uid] for uid in uids}, {uid: new[uid] for uid in uids}))
        self._append(Change.Action.UPDATE, entries)
        return len(entries)

    def extend_updates(self, before: Mapping[int, Values], after: Mapping[int, Values]) -> None:
        """As `updated`, but as a part of what this change set has last logged of each record, if anything."""
        own = Change.objects.filter(change_set=self._write.change_set, entity=self._entity.uid).order_by("id")
        for batch in batched(after):
            last = {change.record_id: change for change in own.filter(record_id__in=batch)}
            self.updated(before, {key: after[key] for key in batch if key not in last})
            for key, change in ((key, last[key]) for key in batch if key in last):
                for uid in (uid for uid, value in after[key].items() if not is_same(before[key][uid], value)):
                    if change.action == Change.Action.UPDATE:
                        change.before.setdefault(uid, before[key][uid] if change.has_values else None)
                    change.after[uid] = after[key][uid] if change.has_values else None
                    self._note(change.action, [(key, {uid: before[key][uid]}, {uid: after[key][uid]})], [change.pk])
            Change.objects.bulk_update(last.values(), ["before", "after"], batch_size=100)

    def loaded(self, first: int, last: int, count: int) -> None:
        """`count` records, which are all that there are from the id `first` to `last`."""
        if count:
            entries: list[_Entry] = [(None, {}, {"first": first, "last": last, "count": count})]
            self._note(Change.Action.LOAD, entries, self._insert(Change.Action.LOAD, entries, True))

    @contextmanager
    def watching(self, keys: Iterable[int], uids: Collection[str] | None = None) -> Iterator[Collection[int]]:
        """Locks the records, yields the ids of those that exist, and logs how the block has changed them."""
        before = self.table.read(keys, uids, lock=True)
        yield before.keys()
        for batch in batched(before):
            self.updated(before, self.table.read(batch, uids))

    def _append(self, action: str, entries: Iterable[_Entry]) -> None:
        has_values = self._entity.history.keep_days > 0
        for batch in batched(entries):
            kept = batch if has_values else [(key, dict.fromkeys(old), dict.fromkeys(new)) for key, old, new in batch]
            self._note(action, batch, self._insert(action, kept, has_values))

    def _note(self, action: str, entries: Sequence[_Entry], sequences: Sequence[int]) -> None:
        if self._write.events:
            self._write.events[-1].logged(self._write, self.table.entity_class, action, entries, sequences)

    def _insert(self, action: str, entries: Sequence[_Entry], has_values: bool) -> Sequence[int]:
        """In SQL of its own, since every write comes through here and the ORM would take as long as the write."""
        write, database = self._write, connections[DEFAULT_DB_ALIAS]
        self._shape_set = self._shape_set or self.table.shape_set()
        shared = {
            "change_set": write.change_set,
            "occurred_at": timezone.now(),
            "actor": write.actor_name,
            "source": write.source,
            "version": write.state.number,
            "entity": self._entity.uid,
            "action": str(action),
            "shape_set_id": self._shape_set,
            "has_values": has_values,
            "is_side_effect": self._side_effects,
            "undoes": write.undoes,
        }
        fields: Any = Change._meta
        constants = [fields.get_field(name).get_db_prep_save(value, database) for name, value in shared.items()]
        insert = f'INSERT INTO {fields.db_table} ({", ".join(shared)}, record_id, "before", "after")'
        slots = ", ".join(["%s"] * len(shared))
        with database.cursor() as cursor:
            if database.vendor == "sqlite":
                rows = [(*constants, key, to_json(old).decode(), to_json(new).decode()) for key, old, new in entries]
                cursor.executemany(f"{insert} VALUES ({slots}, %s, %s, %s)", rows)
                cursor.execute("SELECT last_insert_rowid()")
                last = cursor.fetchone()[0]
                sequences: Sequence[int] = range(last - len(rows) + 1, last + 1)
            else:
                given = "(entry ->> 0)::bigint, (entry -> 1)::jsonb, (entry -> 2)::jsonb"
                cursor.execute(
                    f"{insert} SELECT {slots}, {given} FROM ({HOLD_FEED}) held, json_array_elements(%s::json) entry "
                    "RETURNING id",
                    [*constants, to_json(entries).decode()],
                )
                sequences = [sequence for (sequence,) in cursor.fetchall()]
        if record_changed.has_listeners(Change):
            transaction.on_commit(lambda: _announce(write.state, sequences), robust=True)
        return sequences


def _filled(values: Values) -> Values:
    return {uid: value for uid, value in values.items() if value is not None}


def _announce(state: ModelState, sequences: Sequence[int]) -> None:
    reader = ChangeReader(Access(unrestricted(), state))
    for change in Change.objects.filter(id__in=sequences).order_by("id"):
        # A receiver's failure is logged. It cannot undo the write, so it must not make it look failed.
        record_changed.send_robust(Change, change=reader.dump(change))
