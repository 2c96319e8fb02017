"""Finds records by their display texts among those that a publish creates too, and creates those that are missing."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from dynmodel.schema.conversions import Fidelity, Shape, convert
from dynmodel.schema.document import Attribute, Entity
from dynmodel.schema.names import loose_key
from dynmodel.storage.migration.creating import provenance
from dynmodel.storage.migration.creating.pending import NewKey, PendingRecords, Receiver
from dynmodel.storage.migration.directory import RecordDirectory
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.migration.sql import BATCH_SIZE
from dynmodel.storage.physical import field_name, stored_rows

_TEXT = Shape(type="text")


def naming_attribute(entity: Entity | None) -> Attribute | None:
    """The one that takes a missing name. None if the entity has no such attribute."""
    display = entity.display_attribute if entity else None
    is_plain = display and not (display.formula or display.to or display.definition.is_opaque)
    return display if is_plain else None


class Names:
    """A `Directory` that also knows the pending records."""

    def __init__(self, migration: Migration, pending: PendingRecords, stored: RecordDirectory) -> None:
        self._migration, self._pending, self._stored = migration, pending, stored
        #: True during the one pass over the rows in which missing names are created and their uses counted.
        self.is_collecting = False
        self.creating = _Creating(self)
        self._made_earlier = lru_cache(BATCH_SIZE)(self._find_earlier)

    def name_of(self, shape: Shape, key: Any) -> str | None:
        return self._stored.name_of(shape, key)

    def key_of(self, shape: Shape, name: str) -> Any:
        keys = self._matches(shape, name)
        return keys[0] if len(keys) == 1 else None

    def sample_name(self, shape: Shape, key: Any) -> str:
        """A stored or pending record's display text, or else its id. Unlike `name_of`, it reads only that record."""
        uid, value = str(shape.target), None
        attribute = naming_attribute(self._migration.layout.entity_with(uid))
        receiver, table = self._pending.receivers.get(uid), self._migration.state.catalogue.tables.get(uid)
        if attribute and receiver and key > receiver.base:
            column = receiver.table.attributes[attribute.uid].column
            value = column.shape.dump(self._pending.get(receiver, attribute.uid, [key]).get(key))
        elif attribute and table and attribute.uid in table.attributes:
            column = table.attributes[attribute.uid].column
            rows = stored_rows(table.name, [column]).filter(id=key)
            value = column.shape.dump(rows.values_list(field_name(column), flat=True).first())
        return str(key if value is None else value)

    def add(self, receiver: Receiver, names: Iterable[tuple[int, str]]) -> None:
        rows = [(receiver.entity.uid, loose_key(name), name.strip(), key) for key, name in names]
        self._pending.file.executemany("INSERT INTO names VALUES (?, ?, ?, ?)", rows)

    def find_or_create(self, shape: Shape, name: str) -> Any:
        if shape.type == "many":
            # Only a record that is stored keeps a text from being parted. Otherwise the order of the rows would decide.
            return self._stored.key_of(shape, name)
        keys = self._matches(shape, name) or self._made_earlier(str(shape.target), name)
        if not self.is_collecting or len(keys) > 1:
            return keys[0] if len(keys) == 1 else None
        key, spelling = keys[0] if keys else self._create(shape, name), " ".join(name.split())
        if isinstance(key, NewKey):
            self._pending.file.execute(
                "INSERT INTO spellings VALUES (?, ?, ?, 1) ON CONFLICT (entity, id, text) "
                "DO UPDATE SET uses = uses + 1",
                (shape.target, key, spelling),
            )
        return key

    def name_created_records(self, receiver: Receiver) -> None:
        """Each gets its commonest spelling, or the first of those that are equally common."""
        query = "SELECT id, text FROM spellings WHERE entity = ? AND id > ? ORDER BY id, uses DESC, rowid"
        rows = self._pending.file.execute(query, (receiver.entity.uid, receiver.base + receiver.filled))
        chosen = (next(spellings) for _, spellings in groupby(rows, itemgetter(0)))
        while (batch := list(islice(chosen, BATCH_SIZE))) and (attribute := naming_attribute(receiver.entity)):
            self._pending.put(receiver, attribute.uid, [(key, self._value(attribute, text)) for key, text in batch])
            self._pending.note_sources(receiver, [(key, provenance.name_source(text), {}) for key, text in batch])

    def most_used(self, receiver: Receiver, limit: int) -> Iterator[tuple[int, int, list[str]]]:
        """Of the records for missing names: the id, how often it is linked, and its spellings, commonest first."""
        file, uid = self._pending.file, receiver.entity.uid
        query = "SELECT id, sum(uses) n FROM spellings WHERE entity = ? AND id > ? GROUP BY id ORDER BY n DESC, id"
        for key, uses in file.execute(f"{query} LIMIT ?", (uid, receiver.base + receiver.filled, limit)).fetchall():
            query = "SELECT text FROM spellings WHERE entity = ? AND id = ? ORDER BY uses DESC, rowid LIMIT ?"
            yield key, uses, [text for (text,) in file.execute(query, (uid, key, limit))]

    def _matches(self, shape: Shape, name: str) -> list[Any]:
        if (keys := self._stored.keys_of(shape, name)) or shape.target not in self._pending.receivers:
            return keys
        query = "SELECT id FROM names WHERE entity = ? AND loose = ?"
        file, known = self._pending.file, (shape.target, loose_key(name))
        rows = file.execute(f"{query} AND exact = ? LIMIT 2", (*known, name.strip())).fetchall()
        return [NewKey(key) for (key,) in rows or file.execute(f"{query} LIMIT 2", known)]

    def _find_earlier(self, uid: str, name: str) -> list[Any]:
        """When a list returns, a text leads to the record that it once made, whatever that is called by now."""
        table = self._migration.state.catalogue.tables.get(uid)
        if table is None or not table.retired:
            return []
        keys = [each.record_id for each in provenance.made_from(uid, [provenance.name_source(name)]).values()]
        return keys if keys and stored_rows(table.name, ()).filter(id__in=keys).exists() else []

    def _create(self, shape: Shape, name: str) -> NewKey | None:
        attribute = naming_attribute(self._migration.layout.entity_with(str(shape.target)))
        if (
            attribute is None
            or shape.target not in self._migration.receiving
            or self._value(attribute, " ".join(name.split())) is None
        ):
            return None
        receiver = self._pending.receiver(str(shape.target))
        self.add(receiver, [(key := receiver.take_key(), name)])
        return key

    def _value(self, attribute: Attribute, text: str) -> Any:
        # A name that is too long is not cut. The review then refuses it.
        value, fidelity = convert(
            text, _TEXT, self._migration.layout.shape(attribute).model_copy(update={"length": None})
        )
        return value if fidelity is Fidelity.EXACT else None


class _Creating:
    """The `Directory` for a link that has `create_missing`."""

    def __init__(self, names: Names) -> None:
        self._names = names

    def name_of(self, shape: Shape, key: Any) -> str | None:
        return self._names.name_of(shape, key)

    def key_of(self, shape: Shape, name: str) -> Any:
        return self._names.find_or_create(shape, name)
