"""Writes that nobody else ever sees, and that later calls still read on top of the real records.

Each call puts the sandbox's records into the real tables inside a savepoint, does its work there with every check,
notes what it has changed, and rolls back. The records are kept as stored values and not as calls to repeat, so their
ids, numbers and times stay as they were first given.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.db import connection
from django.db.models import Max

from dynmodel.errors import ConflictError, TooLargeError
from dynmodel.records.changelog.encoding import Values
from dynmodel.records.changelog.shapes import as_row
from dynmodel.records.constraints import Clash, clashes
from dynmodel.records.models import Change
from dynmodel.records.tables import StoredTable, batched
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.storage import bulk
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.files import uploads_folder
from dynmodel.storage.state import ModelState

#: Every call writes them all again.
MAX_RECORDS = 1000
#: New records get ids above this, which no real record will be given meanwhile. No real id is used up either.
LAST_REAL_ID = 9_000_000_000_000

_LOCK_KEY = int.from_bytes(b"dynsandb")
_LOGGED = [each.attname for each in Change._meta.fields if each.name not in ("id", "shape_set")]


@dataclass
class Contents:
    """What a sandbox holds, or what one call has added to that."""

    #: By entity uid: a digest of the types that its values have.
    shapes: dict[str, str] = field(default_factory=dict)
    #: By entity uid and id: the whole record, or None if it is deleted.
    records: dict[tuple[str, int], Values | None] = field(default_factory=dict)
    #: Its change log, by position from 0.
    changes: dict[int, dict[str, Any]] = field(default_factory=dict)
    #: The ids of the real changes that it has taken back.
    undone: list[int] = field(default_factory=list)
    #: By path.
    uploads: dict[str, bytes] = field(default_factory=dict)


def take_turn() -> None:
    """Until the transaction ends. Two sandboxes write the same ids and unique values, and would often deadlock."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK_KEY])


class Sandbox:
    """For one call, inside `writing_rows` and after `take_turn`.

    `held` needs its changes only for a call that reads the log, and its uploads only for one that opens a file.
    """

    def __init__(self, state: ModelState, held: Contents, next_position: int) -> None:
        self._state, self._held, self._next_position = state, held, next_position
        self._last_keys: dict[str, int] = {}
        self.added = Contents()

    @contextmanager
    def open(self) -> Iterator[None]:
        """`Records` in the block works on the sandbox. Afterwards `added` is what the caller must keep."""
        with write_transaction(source="sandbox", state=self._state, dry_run=True, sandbox=self) as write:
            self._put_records(write)
            logged = self._put_changes()
            self._put_uploads(write)
            yield
            for check in write.last_checks:
                check()
            self._take_changes(write, logged)

    def new_key(self, entity_class: EntityClass) -> int:
        uid = entity_class.entity.uid
        if uid not in self._last_keys:
            highest = entity_class.model.objects.aggregate(highest=Max("pk"))["highest"] or 0
            own = (key for entity, key in self._held.records if entity == uid)
            self._last_keys[uid] = max(LAST_REAL_ID, highest, *own)
        self._last_keys[uid] += 1
        return self._last_keys[uid]

    def _table(self, uid: str) -> StoredTable:
        entity_class = self._state.class_with(uid)
        if entity_class is None or _digest(StoredTable.of(entity_class)) != self._held.shapes[uid]:
            raise ConflictError(
                "A publish has changed an entity since this experiment's run wrote to it. Run the experiment again."
            )
        return StoredTable.of(entity_class)

    def _put_records(self, write: WriteTransaction) -> None:
        by_entity = defaultdict[str, dict[int, Values | None]](dict)
        for (uid, key), values in sorted(self._held.records.items()):
            by_entity[uid][key] = values
        bulk.defer_foreign_keys()
        for uid, records in by_entity.items():
            table, live = self._table(uid), {key: values for key, values in records.items() if values is not None}
            table.remove(list(records))
            if live and not table.insert(live):
                _make_room(write, table, live)

    def _put_changes(self) -> dict[int, int]:
        """Returns their positions by id."""
        entities = {each["entity"] for each in self._held.changes.values()}
        shape_sets = {uid: self._table(uid).shape_set() for uid in entities}
        positions = sorted(self._held.changes)
        own = (self._held.changes[position] for position in positions)
        rows = Change.objects.bulk_create(Change(**each, shape_set_id=shape_sets[each["entity"]]) for each in own)
        for batch in batched(self._held.undone):
            Change.objects.filter(id__in=batch).update(is_undone=True)
        return {row.pk: position for row, position in zip(rows, positions, strict=True)}

    def _put_uploads(self, write: WriteTransaction) -> None:
        for path, content in self._held.uploads.items():
            # The rollback deletes it again.
            write.uploads.append(path)
            (file := uploads_folder() / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def _take_changes(self, write: WriteTransaction, logged: Mapping[int, int]) -> None:
        added, made = self.added, Change.objects.filter(change_set=write.change_set).order_by("id")
        touched: set[Any] = set(made.values_list("entity", "record_id").order_by().distinct()[: MAX_RECORDS + 1])
        if len(touched | self._held.records.keys()) > MAX_RECORDS:
            raise TooLargeError(f"A run of an experiment may write {MAX_RECORDS:,} records at most.")
        for entity_class in filter(None, map(self._state.class_with, {uid for uid, _ in touched})):
            table, uid = StoredTable.of(entity_class), entity_class.entity.uid
            keys = [key for entity, key in touched if entity == uid]
            found, added.shapes[uid] = table.read(keys), _digest(table)
            added.records |= {(uid, key): found.get(key) for key in keys}
        new = list(made.values(*_LOGGED))
        added.changes = dict(enumerate(new, self._next_position))
        if undoes := {each["undoes"] for each in new} - {None}:
            for key in Change.objects.filter(change_set__in=undoes, is_undone=True).values_list("id", flat=True):
                if key in logged:
                    added.changes[logged[key]] = {**self._held.changes[logged[key]], "is_undone": True}
                else:
                    added.undone.append(key)
        paths = (path for path in write.uploads if path not in self._held.uploads)
        added.uploads = {path: (uploads_folder() / path).read_bytes() for path in paths}


def _digest(table: StoredTable) -> str:
    return str(as_row(table.shapes)["digest"])


def _make_room(write: WriteTransaction, table: StoredTable, records: Mapping[int, Values]) -> None:
    """A real record has taken a unique value since the sandbox did. The sandbox keeps its own, and sees no other."""
    stored = table.read(records, ())
    left_out = {key: values for key, values in records.items() if key not in stored}
    for key, values in left_out.items():
        found = clashes(table.as_record(key, values), write.access)
        table.remove([message.holder for _, message in found if isinstance(message, Clash)])
    table.insert(left_out)
