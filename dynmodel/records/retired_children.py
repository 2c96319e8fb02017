"""The records of removed entities that `on_delete: cascade` ties to a parent. No class stands for them."""

from collections.abc import Collection, Iterator
from functools import cached_property

from dynmodel.records.changelog.scrubbing import in_trash
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.tables import batched
from dynmodel.storage import bulk
from dynmodel.storage.catalogue import SOURCE, Column
from dynmodel.storage.models import Version
from dynmodel.storage.physical import field_name, link_rows, stored_rows
from dynmodel.storage.state import ModelState


class RetiredChildren:
    def __init__(self, state: ModelState) -> None:
        self._shapes = ShapeReader(state)
        self._tables = {uid: table for uid, table in state.catalogue.tables.items() if table.retired}

    def of(self, parent_uid: str, keys: Collection[int]) -> Iterator[tuple[str, set[int]]]:
        """Each entity's uid, with the ids of the children that are in its table or were in its trash."""
        for entity_uid, table in self._tables.items():
            for uid, stored in table.attributes.items():
                shape = stored.column.shape
                if shape.type == "reference" and shape.target == parent_uid and uid in self._cascades:
                    yield entity_uid, self._children(entity_uid, uid, stored.column, keys)

    def delete(self, entity_uid: str, keys: Collection[int]) -> None:
        table = self._tables[entity_uid]
        for batch in batched(sorted(keys)):
            for links in table.link_tables():
                link_rows(links).filter(**{f"{field_name(SOURCE)}__in": batch}).delete()
            bulk.delete_rows(stored_rows(table.name, ()).model, batch)

    def _children(self, entity_uid: str, uid: str, column: Column, keys: Collection[int]) -> set[int]:
        rows = stored_rows(self._tables[entity_uid].name, [column]).values_list("id", flat=True)
        stored = {key for batch in batched(keys) for key in rows.filter(**{f"{field_name(column)}__in": batch})}
        deletes = in_trash(entity_uid).filter(before__has_key=uid).values_list("record_id", "shape_set", "before")
        return stored | {
            key
            for key, shape_set, before in deletes.iterator()
            if key and self._shapes[shape_set][uid].family == column.shape.family and before[uid] in keys
        }

    @cached_property
    def _cascades(self) -> set[str]:
        """The uids of the references that cascaded in the last version that had their entity."""
        waiting, found = set(self._tables), set[str]()
        for version in Version.objects.order_by("-number").iterator(chunk_size=10):
            if waiting.isdisjoint(each.get("uid") for each in version.document.get("entities", ())):
                continue
            for entity in (each for each in version.read().entities if each.uid in waiting):
                waiting.remove(entity.uid)
                found.update(each.uid for each in entity.all_attributes if each.on_delete == "cascade")
            if not waiting:
                break
        return found
