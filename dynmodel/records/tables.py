"""An entity's rows and links as they are stored, in logged values. Nothing here checks or logs a write."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from django.db import transaction

from dynmodel.records.changelog.encoding import Values, decode, encode, encode_all
from dynmodel.records.changelog.shapes import Shapes, store_shapes
from dynmodel.storage import bulk
from dynmodel.storage.catalogue import SOURCE, TARGET
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record
from dynmodel.storage.physical import field_name, link_rows, stored_rows

#: Within the number of parameters that every SQLite allows.
BATCH_SIZE = 900
_SOURCE, _TARGET = field_name(SOURCE), field_name(TARGET)

T = TypeVar("T")


def batched(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, BATCH_SIZE)), [])


class StoredTable:
    """Retired attributes count too, so that a record from the trash has their values when a version comes back."""

    def __init__(self, entity_class: EntityClass) -> None:
        self.entity_class = entity_class
        self._table = entity_class.layout.catalogue.tables[entity_class.entity.uid]
        self._columns = {uid: stored.column for uid, stored in self._table.attributes.items()}
        self.shapes: Shapes = {uid: column.shape for uid, column in self._columns.items()}
        #: The stored attributes that are live, by uid.
        self.fields = {each.attribute.uid: each for each in entity_class.fields.values() if not each.attribute.formula}
        self._shape_set: int | None = None

    @classmethod
    def of(cls, entity_class: EntityClass) -> "StoredTable":
        known = vars(entity_class)
        return known.get("_stored_table") or known.setdefault("_stored_table", cls(entity_class))  # type: ignore[no-any-return]

    def shape_set(self) -> int:
        if self._shape_set is not None:
            return self._shape_set
        found = store_shapes(self.entity_class.entity.uid, self.shapes)
        # Until the commit, a rollback may take the row away again.
        transaction.on_commit(lambda: setattr(self, "_shape_set", found))
        return found

    def logged(self, field: AttributeField, value: Any) -> Any:
        """From the value that a record, or for a `many` a list of ids, has in Python."""
        if field.attribute.type in ("enum", "file"):
            value = field.field.get_prep_value(value)
        return encode(value, self.shapes[field.attribute.uid])

    def logged_column(self, field: AttributeField, values: Sequence[Any]) -> Sequence[Any]:
        """As `logged` for each of them, but quicker."""
        if field.attribute.type in ("enum", "file"):
            values = list(map(field.field.get_prep_value, values))
        return encode_all(values, self.shapes[field.attribute.uid])

    def python_value(self, field: AttributeField, logged: Any) -> Any:
        shape = self.shapes[field.attribute.uid]
        return shape.dump(logged) if shape.type == "enum" else decode(logged, shape)

    def values_of(self, record: Record, fields: Iterable[AttributeField]) -> Values:
        """Those of `fields` that are columns."""
        columns = (each for each in fields if each.is_column)
        return {each.attribute.uid: self.logged(each, getattr(record, each.field.attname)) for each in columns}

    def as_record(self, key: int, values: Values) -> Record:
        """An object with these values, for the checks and formulas that need one. It is not for saving."""
        columns = ((uid, each) for uid, each in self.fields.items() if each.is_column)
        fields = {each.field.attname: self.python_value(each, values.get(uid)) for uid, each in columns}
        return self.entity_class.model(pk=key, **fields)  # type: ignore[no-any-return]

    def read(
        self, keys: Iterable[int], uids: Collection[str] | None = None, *, lock: bool = False
    ) -> dict[int, Values]:
        """The records that exist, with all their values or with those of `uids`."""
        wanted = [uid for uid in self._columns if uids is None or uid in uids]
        plain = [uid for uid in wanted if not self._columns[uid].is_table]
        rows = self._rows.order_by("id").values_list("id", *(field_name(self._columns[uid]) for uid in plain))
        shapes, found = [self.shapes[uid] for uid in plain], {}
        for batch in batched(sorted(keys)):
            for key, *values in (rows.select_for_update(no_key=True) if lock else rows).filter(id__in=batch):
                found[key] = dict(zip(plain, map(encode, values, shapes), strict=True))
            for uid in (uid for uid in wanted if self._columns[uid].is_table):
                links = self.links(uid, batch)
                for key in (key for key in batch if key in found):
                    found[key][uid] = links.get(key)
        return found

    def links(self, uid: str, keys: Sequence[int]) -> dict[int, list[Any]]:
        """For those of the records that have any."""
        targets = defaultdict(list)
        for source, target in self._links[uid].filter(**{f"{_SOURCE}__in": keys}).values_list(_SOURCE, _TARGET):
            targets[source].append(target)
        return {key: encode(linked, self.shapes[uid]) for key, linked in targets.items()}

    def insert(self, records: Mapping[int, Values]) -> bool:
        """Returns False if it left out records that broke a unique constraint."""
        model = self._rows.model
        columns = {model._meta.pk: list(records)}
        for uid, column in self._columns.items():
            if not column.is_table:
                values = [decode(each.get(uid), column.shape) for each in records.values()]
                columns[model._meta.get_field(field_name(column))] = values
        is_whole = bulk.insert_rows(model, columns)
        for uid in self._links:
            self.add_links(uid, {key: values.get(uid) for key, values in records.items()})
        return is_whole

    def update(self, keys: Sequence[int], values: Values) -> None:
        """Gives the same values to all these records. None of them is a `many`."""
        columns = {field_name(self._columns[uid]): decode(value, self.shapes[uid]) for uid, value in values.items()}
        self._rows.filter(id__in=keys).update(**columns)

    def change_links(self, uid: str, key: int, before: list[Any] | None, after: list[Any] | None) -> None:
        had, has = set(before or ()), set(after or ())
        for batch in batched(decode(sorted(had - has), self.shapes[uid])):
            self._links[uid].filter(**{_SOURCE: key, f"{_TARGET}__in": batch}).delete()
        self.add_links(uid, {key: sorted(has - had)})

    def replace_links(self, uid: str, targets: Mapping[int, list[Any] | None]) -> None:
        """Gives each record just these links."""
        before, shape = self.links(uid, list(targets)), self.shapes[uid]
        kept = {key: set(decode(linked, shape) or ()) for key, linked in targets.items()}
        links = self._links[uid].filter(**{f"{_SOURCE}__in": list(before)}).values_list("id", _SOURCE, _TARGET)
        bulk.delete_rows(links.model, [link for link, key, target in links if target not in kept[key]])
        self.add_links(uid, {key: sorted({*(has or ())} - {*before.get(key, ())}) for key, has in targets.items()})

    def remove_links_to(self, uid: str, keys: Sequence[int], targets: Collection[Any]) -> Counter[str]:
        """Like `delete`, it returns how many rows went, by Django model."""
        links = self._links[uid].filter(**{f"{_SOURCE}__in": keys}).values_list("id", _TARGET)
        doomed = [link for link, target in links if target in targets]
        bulk.delete_rows(links.model, doomed)
        return Counter({self.fields[uid].field.remote_field.through._meta.label: len(doomed)})

    def delete(self, keys: Sequence[int]) -> Counter[str]:
        """With their own links, and no cascade."""
        counts = Counter[str]()
        for uid, links in self._links.items():
            count = links.filter(**{f"{_SOURCE}__in": keys}).delete()[0]
            if uid in self.fields:
                counts[self.fields[uid].field.remote_field.through._meta.label] = count
        counts[self.entity_class.model._meta.label] = self._rows.filter(id__in=keys).delete()[0]
        return counts

    def remove(self, keys: Sequence[int]) -> None:
        """As `delete`, but no signal of Django's is sent."""
        for links in self._links.values():
            for batch in batched(keys):
                bulk.delete_rows(
                    links.model, list(links.filter(**{f"{_SOURCE}__in": batch}).values_list("id", flat=True))
                )
        bulk.delete_rows(self._rows.model, keys)

    def add_links(self, uid: str, targets: Mapping[int, list[Any] | None]) -> None:
        rows, shape = self._links[uid], self.shapes[uid]
        pairs = ((key, target) for key, linked in targets.items() for target in decode(linked, shape) or ())
        for batch in batched(pairs):
            rows.bulk_create([rows.model(**{_SOURCE: key, _TARGET: to}) for key, to in batch], ignore_conflicts=True)

    @cached_property
    def _rows(self) -> Any:
        return stored_rows(self._table.name, [each for each in self._columns.values() if not each.is_table])

    @cached_property
    def _links(self) -> dict[str, Any]:
        return {uid: link_rows(column) for uid, column in self._columns.items() if column.is_table}
