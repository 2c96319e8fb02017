"""Holds the records that a publish is to create, from the review that works them out until they are written.

They wait in a private SQLite file, so memory stays flat and a review writes nothing to the database.
"""

import json
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dynmodel.schema.document import Attribute, Entity
from dynmodel.storage.catalogue import Table
from dynmodel.storage.migration.database import Database
from dynmodel.storage.migration.originals import as_text, text_parser
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.migration.sql import BATCH_SIZE

_TABLES = """
    CREATE TABLE cells (attribute, id, value, PRIMARY KEY (attribute, id)) WITHOUT ROWID;
    CREATE TABLE sources (entity, id, source, given, PRIMARY KEY (entity, id)) WITHOUT ROWID;
    CREATE INDEX sources_by_key ON sources (entity, source);
    CREATE TABLE withdrawn (entity, id, PRIMARY KEY (entity, id)) WITHOUT ROWID;
    CREATE TABLE names (entity, loose, exact, id, PRIMARY KEY (entity, loose, exact, id)) WITHOUT ROWID;
    CREATE TABLE spellings (entity, id, text, uses, UNIQUE (entity, id, text));
"""


class NewKey(int):
    """The id of a record that is in no table yet. A number that a user typed never leads to one."""


@dataclass
class Receiver:
    """An entity that may get records. Their ids follow `base`, and those of its fill come first."""

    entity: Entity
    #: As it is afterwards.
    table: Table
    base: int
    count: int = 0
    filled: int = 0
    #: Ids among theirs that no record has, since an online publish has taken it back.
    gaps: int = 0
    #: How many records of an entity that returns follow an edit of their source, and how many go with it.
    refreshed: int = 0
    withdrawn: int = 0
    #: By attribute uid: where `next_number` has got to.
    counters: dict[str, dict[str, int]] = field(default_factory=dict)

    @property
    def attributes(self) -> list[Attribute]:
        return [each for each in self.entity.all_attributes if each.formula is None]

    def take_key(self) -> NewKey:
        self.count += 1
        return NewKey(self.base + self.count)

    def batches(self) -> Iterator[range]:
        """The ids of the new records."""
        end = self.base + self.count + 1
        return (range(start, min(start + BATCH_SIZE, end)) for start in range(self.base + 1, end, BATCH_SIZE))


class PendingRecords:
    def __init__(self, migration: Migration) -> None:
        self._migration = migration
        #: By the entity's uid.
        self.receivers: dict[str, Receiver] = {}

    @cached_property
    def file(self) -> sqlite3.Connection:
        # With no name, SQLite makes a file that nobody else can open, and removes it on closing.
        file = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, file.close)
        file.executescript(_TABLES)
        return file

    def receiver(self, uid: str) -> Receiver:
        if uid not in self.receivers:
            entity, catalogue = self._migration.layout.entity_with(uid), self._migration.state.catalogue
            assert entity is not None
            base = Database(catalogue).last_given_id(catalogue.tables[uid]) if uid in catalogue.tables else 0
            self.receivers[uid] = Receiver(entity, self._migration.catalogue.tables[uid], base)
        return self.receivers[uid]

    def changed(self) -> dict[str, Receiver]:
        """Those that do get, lose or change records."""
        return {uid: each for uid, each in self.receivers.items() if each.count or each.refreshed or each.withdrawn}

    def continue_after(self, last_ids: Mapping[str, int]) -> None:
        """Forgets the records, for new ones that follow these ids, by the entity's uid.

        Missing names up to there count as written, and stay known.
        """
        for table in ("cells", "sources", "spellings"):
            self.file.execute(f"DELETE FROM {table}")
        for uid, last_id in last_ids.items():
            receiver = self.receiver(uid)
            receiver.base, receiver.count, receiver.filled = last_id, 0, 0
            known = 0 if receiver.entity.fill else last_id
            self.file.execute("DELETE FROM names WHERE entity = ? AND id > ?", (uid, known))

    def put(self, receiver: Receiver, uid: str, values: Iterable[tuple[int, Any]]) -> None:
        """Gives an attribute its stored value in new records, or a new value in old ones."""
        shape = receiver.table.attributes[uid].column.shape
        rows = [(uid, key, as_text(value, shape)) for key, value in values if value is not None or key <= receiver.base]
        self.file.executemany("INSERT OR REPLACE INTO cells VALUES (?, ?, ?)", rows)

    def get(self, receiver: Receiver, uid: str, keys: Sequence[int]) -> dict[int, Any]:
        """What has been put for the ids from the first of `keys` to the last."""
        parse = text_parser(receiver.table.attributes[uid].column.shape)
        query = "SELECT id, value FROM cells WHERE attribute = ? AND id BETWEEN ? AND ?"
        rows = self.file.execute(query, (uid, keys[0], keys[-1]))
        return {key: None if text is None else parse(text) for key, text in rows}

    def note_sources(self, receiver: Receiver, sources: Iterable[tuple[int, str, Mapping[str, str]]]) -> None:
        """Each record's id, the key of what it is made from, and the digests of what that gives."""
        rows = [(receiver.entity.uid, key, source, json.dumps(given)) for key, source, given in sources]
        self.file.executemany("INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?)", rows)

    def sources(self, receiver: Receiver) -> Iterator[list[tuple[int, str, dict[str, str]]]]:
        query = "SELECT id, source, given FROM sources WHERE entity = ? ORDER BY id"
        rows = self.file.execute(query, (receiver.entity.uid,))
        while batch := rows.fetchmany(BATCH_SIZE):
            yield [(key, source, json.loads(given)) for key, source, given in batch]

    def made_from(self, entity_uid: str, source: str) -> NewKey | None:
        query = "SELECT id FROM sources WHERE entity = ? AND source = ?"
        found = self.file.execute(query, (entity_uid, source)).fetchone()
        return NewKey(found[0]) if found else None

    def withdraw(self, receiver: Receiver, keys: Sequence[int]) -> None:
        receiver.withdrawn += len(keys)
        self.file.executemany("INSERT INTO withdrawn VALUES (?, ?)", [(receiver.entity.uid, key) for key in keys])

    def withdrawn(self, entity_uid: str, first: int = 0, last: int = 2**63 - 1) -> Iterator[int]:
        if entity_uid in self.receivers and self.receivers[entity_uid].withdrawn:
            query = "SELECT id FROM withdrawn WHERE entity = ? AND id BETWEEN ? AND ?"
            yield from (key for (key,) in self.file.execute(query, (entity_uid, first, last)))
