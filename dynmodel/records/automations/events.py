"""Notes what a write does to records, and tells from that which automations are due."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from dynmodel.records.automations.programs import (
    CompiledAutomation,
    EntityAutomations,
    evaluate,
    holding,
    with_old_values,
)
from dynmodel.records.changelog.encoding import Values
from dynmodel.records.models import Change
from dynmodel.records.rules.on_save import Gone
from dynmodel.records.tables import StoredTable
from dynmodel.records.transactions import WriteTransaction
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.formulas import Givens

RecordKey = tuple[EntityClass, int]


@dataclass(frozen=True)
class Entry:
    """A change in the log, with its values even where the log keeps none."""

    write: WriteTransaction
    record: RecordKey
    action: str
    sequence: int
    before: Values
    after: Values


@dataclass(frozen=True)
class Due:
    """An automation whose trigger and condition have been met for a record."""

    write: WriteTransaction
    compiled: CompiledAutomation
    key: int
    givens: Givens
    tick: datetime | None = None
    #: For a deleted record: the results of each step's formulas from before it went, and all that went with it.
    results: list[list[Any]] | None = None
    gone: Gone = field(default_factory=dict)

    @property
    def record(self) -> RecordKey:
        return self.compiled.entity_class, self.key


@dataclass(frozen=True)
class _Before:
    """A record as it was before the write."""

    givens: Givens
    holding: list[CompiledAutomation]


@dataclass(frozen=True)
class _RowWrite:
    """A write to an inline row, which is a save of the record that it belongs to if it changes anything."""

    write: WriteTransaction
    parent: RecordKey
    #: The reference's uid, and the row unless that is new. Both are None for the rows of the parent's own form.
    link: str | None = None
    row: RecordKey | None = None


class Events:
    """Those of one action. Each method passes over a write that is to fire nothing."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._before: dict[RecordKey, _Before] = {}
        self._row_writes: list[_RowWrite] = []
        self._deletes: list[Due] = []

    def __bool__(self) -> bool:
        return bool(self.entries or self._row_writes)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Forgets what the block has noted if it raises, since its writes are then rolled back."""
        parts: list[Any] = [self.entries, self._before, self._row_writes, self._deletes]
        sizes = list(map(len, parts))
        try:
            yield
        except BaseException:
            for part, size in zip(parts, sizes, strict=True):
                while len(part) > size:
                    part.popitem() if isinstance(part, dict) else part.pop()
            raise

    def before_update(
        self, write: WriteTransaction, entity_class: EntityClass, keys: Collection[int], coming: Values | None = None
    ) -> None:
        """The caller holds the records' locks. `coming` has the values that they are to get, as far as it knows."""
        if automations := _automations(write, entity_class):
            self._remember(write, entity_class, keys)
            self._before_rows(write, entity_class, automations, keys, [coming or {}])

    def before_create(self, write: WriteTransaction, entity_class: EntityClass, records: Iterable[Values]) -> None:
        """`records` need have no values but those of their inline references."""
        if automations := _automations(write, entity_class):
            self._before_rows(write, entity_class, automations, (), list(records))

    def before_delete(
        self, write: WriteTransaction, entity_class: EntityClass, keys: Collection[int], gone: Gone
    ) -> None:
        """Before anything is deleted, since the formulas of a `delete` automation can be worked out only until then."""
        if not (automations := _automations(write, entity_class)):
            return
        self._before_rows(write, entity_class, automations, keys, [])
        listening = automations.on("delete")
        records = with_old_values(entity_class, keys, write.givens, listening)
        met = holding(entity_class, records, listening)
        for each in listening:
            chosen = {key: records[key] for key in sorted(met) if each in met[key]}
            results = [evaluate(entity_class, chosen, step.programs) for step in each.steps]
            self._deletes += [
                Due(write, each, key, given, results=[step[key] for step in results], gone=gone)
                for key, given in chosen.items()
            ]

    def rows_changed(self, write: WriteTransaction, entity_class: EntityClass, key: int) -> None:
        """For a form, which has gone on from its record to that record's inline rows."""
        if _automations(write, entity_class):
            self._row_writes.append(_RowWrite(write, (entity_class, key)))

    def logged(
        self,
        write: WriteTransaction,
        entity_class: EntityClass,
        action: str,
        changes: Sequence[tuple[Any, Values, Values]],
        sequences: Sequence[int],
    ) -> None:
        """`changes` has each record's id, and its values before and after."""
        if not _automations(write, entity_class):
            return
        for (key, before, after), sequence in zip(changes, sequences, strict=True):
            if action == Change.Action.LOAD:
                loaded = StoredTable.of(entity_class).read(range(after["first"], after["last"] + 1)).items()
                self.entries += [Entry(write, (entity_class, pk), action, sequence, {}, each) for pk, each in loaded]
            else:
                self.entries.append(Entry(write, (entity_class, key), action, sequence, before, after))

    def due(self) -> list[Due]:
        """Judges all conditions before any step is taken, so that no automation hides the write from another."""
        created: dict[RecordKey, WriteTransaction] = {}
        saved: dict[RecordKey, WriteTransaction] = {}
        for entry in self.entries:
            if entry.action != Change.Action.DELETE:
                (saved if entry.action == Change.Action.UPDATE else created).setdefault(entry.record, entry.write)
        written, links = {entry.record for entry in self.entries}, defaultdict[RecordKey, set[str | None]](set)
        links.update({record: {None} for record in saved})
        for each in (each for each in self._row_writes if each.row is None or each.row in written):
            saved.setdefault(each.parent, each.write)
            links[each.parent].add(each.link)
        changed = {record: write for record, write in saved.items() if record in self._before and record not in created}
        changes = (
            each
            for each in self._meeting("change", changed)
            if (None in links[each.record] or links[each.record] & each.compiled.lists_read)
            and not (each.compiled.waits_for_turn and each.compiled in self._before[each.record].holding)
        )
        deleted = {entry.record for entry in self.entries if entry.action == Change.Action.DELETE}
        return [*self._meeting("create", created), *changes, *(due for due in self._deletes if due.record in deleted)]

    def _meeting(self, trigger: Any, records: Mapping[RecordKey, WriteTransaction]) -> Iterator[Due]:
        by_class: dict[EntityClass, dict[int, Givens]] = defaultdict(dict)
        for record, write in records.items():
            by_class[record[0]][record[1]] = self._before[record].givens if trigger == "change" else write.givens
        for entity_class, given in by_class.items():
            state = records[entity_class, next(iter(given))].state
            met = holding(entity_class, given, EntityAutomations.of(state, entity_class).on(trigger))
            for key in given:
                yield from (Due(records[entity_class, key], each, key, given[key]) for each in met.get(key, ()))

    def _remember(self, write: WriteTransaction, entity_class: EntityClass, keys: Collection[int]) -> None:
        listening = EntityAutomations.of(write.state, entity_class).on("change")
        new = [key for key in keys if (entity_class, key) not in self._before] if listening else []
        held = holding(entity_class, dict.fromkeys(new, write.givens), [e for e in listening if e.waits_for_turn])
        for key, given in with_old_values(entity_class, new, write.givens, listening).items():
            self._before[entity_class, key] = _Before(given, held.get(key, []))

    def _before_rows(
        self,
        write: WriteTransaction,
        entity_class: EntityClass,
        automations: EntityAutomations,
        keys: Collection[int],
        coming: list[Values],
    ) -> None:
        for link, parent in automations.parent_links:
            uid = link.attribute.uid
            arriving = {values[uid] for values in coming if values.get(uid) is not None}
            stored = StoredTable.of(entity_class).read(keys, [uid])
            pairs: list[tuple[RecordKey | None, int]] = [
                ((entity_class, key), target) for key, values in stored.items() for target in {values[uid], *arriving}
            ]
            pairs += [] if keys else [(None, target) for target in arriving]
            # Two writes to rows of one record take turns, or neither might see its condition turn true.
            locked = StoredTable.of(parent).read({target for _, target in pairs if target}, (), lock=True)
            self._remember(write, parent, locked)
            self._row_writes += [_RowWrite(write, (parent, key), uid, row) for row, key in pairs if key in locked]


def _automations(write: WriteTransaction, entity_class: EntityClass) -> EntityAutomations | None:
    return (write.fires_automations and EntityAutomations.of(write.state, entity_class)) or None
