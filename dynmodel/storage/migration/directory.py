"""Records by their display texts as they are before a publish, for conversions to and from links."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from dynmodel.schema.conversions import Shape, convert
from dynmodel.schema.document import Entity
from dynmodel.schema.hosts import HOST_MARK, host_models
from dynmodel.schema.names import loose_key
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.physical import field_name, linked_records, stored_rows


class RecordDirectory:
    def __init__(self, migration: Migration) -> None:
        self._state, self._future = migration.state, migration.layout
        self._names: dict[str, dict[Any, str]] = {}
        self._keys: dict[str, dict[tuple[bool, str], list[Any]]] = {}

    def name_of(self, shape: Shape, key: Any) -> str | None:
        uid = str(shape.target)
        if uid not in self._names:
            self._names[uid] = dict(
                self._read(shape, self._state.layout.entity_with(uid) or self._future.entity_with(uid))
            )
        return self._names[uid].get(key)

    def keys_of(self, shape: Shape, name: str) -> list[Any]:
        """The records with just that name, or else those whose name differs only in case and spaces."""
        uid = str(shape.target)
        if uid not in self._keys:
            self._keys[uid] = index = defaultdict(list)
            for key, text in self._read(shape, self._future.entity_with(uid)):
                index[True, text.strip()].append(key)
                index[False, loose_key(text)].append(key)
        return self._keys[uid].get((True, name.strip())) or self._keys[uid].get((False, loose_key(name)), [])

    def key_of(self, shape: Shape, name: str) -> Any:
        keys = self.keys_of(shape, name)
        return keys[0] if len(keys) == 1 else None

    def _read(self, shape: Shape, entity: Entity | None) -> Iterable[tuple[Any, str]]:
        uid = str(shape.target)
        if uid.startswith(HOST_MARK) and (model := host_models().get(uid.removeprefix(HOST_MARK))):
            return ((record.pk, str(record)) for record in model._base_manager.iterator())
        if (table := self._state.catalogue.tables.get(uid)) is None:
            return ()
        display = entity and entity.display_attribute
        if display is None:
            return ((key, str(key)) for key in linked_records(shape, self._state.catalogue))
        live = self._state.class_with(uid)
        computed = live and next((each for each in live.formulas if each.attribute.uid == display.uid), None)
        if live and computed:
            rows = live.model.objects.values_list("id", computed.name)
            return ((key, str(computed.rules.dump(value))) for key, value in rows if value is not None)
        if (stored := table.attributes.get(display.uid)) is None:
            return ()
        rows = stored_rows(table.name, [stored.column]).values_list("id", field_name(stored.column))
        texts = ((key, convert(value, stored.column.shape, Shape(type="text"))[0]) for key, value in rows.iterator())
        return ((key, text) for key, text in texts if text is not None)
