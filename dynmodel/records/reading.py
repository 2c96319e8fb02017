"""Records as JSON values, for the REST API and for export."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

from django.db.models import QuerySet
from pydantic_core import to_json

from dynmodel.records.access import Access
from dynmodel.records.plain_reads import PlainRows
from dynmodel.records.queries import find_record, is_record_id, no_such_record
from dynmodel.schema.types.definition import as_it_is
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.files import download_url


class RecordReader:
    """Goes from rows straight to JSON values, without making model instances."""

    def __init__(self, entity_class: EntityClass, access: Access, only: Collection[str] | None = None) -> None:
        self._entity_class, self._access, self._is_whole = entity_class, access, only is None
        self.fields = {
            name: each for name, each in access.visible(entity_class).items() if only is None or name in only
        }
        self._in_row = {name: each for name, each in self.fields.items() if not each.is_many}

    def rows(self, records: QuerySet[Any]) -> QuerySet[Any, tuple[Any, ...]]:
        return records.values_list("id", *(each.field.attname for each in self._in_row.values()))

    def row(self, key: int | str) -> Sequence[Any]:
        """Of one record that the user may see. Raises NotFoundError."""
        entity_class = self._entity_class
        if (plain := self.plain_rows()) is None:
            return find_record(self.rows(self._access.rows(entity_class)), entity_class, key)  # type: ignore[no-any-return]
        if not (is_record_id(str(key)) and (row := plain.get(int(key)))):
            raise no_such_record(entity_class, key)
        return row

    def plain_rows(self) -> PlainRows | None:
        """None where the SQL may differ between calls: a formula or a grant can read the clock or the user."""
        fields = self._in_row.values()
        if self._is_whole and self._access.sees_all(self._entity_class) and all(each.is_column for each in fields):
            return PlainRows(self._entity_class, tuple(each.field.attname for each in fields))
        return None

    def dump(self, rows: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
        # A column at a time, since most columns need nothing done to their values.
        keys, *values = list(zip(*rows, strict=True)) or [(), *[()] * len(self._in_row)]
        columns: dict[str, Sequence[Any]] = {"id": keys, **dict.fromkeys(self.fields, ())}
        for (name, each), column in zip(self._in_row.items(), values, strict=True):
            columns[name] = _dump(each, keys, column)
        for name, each in self.fields.items():
            if each.is_many:
                links = linked_keys(each, keys, self._access)
                columns[name] = [links[key] for key in keys]
        return [dict(zip(columns, record, strict=True)) for record in zip(*columns.values(), strict=True)]

    def read(self, saved: Sequence[Any]) -> list[dict[str, Any]]:
        """Records that have just been saved. They are read again if the database knows more of them than they do."""
        if any(each.attribute.formula or each.attribute.type in ("json", "file") for each in self._in_row.values()):
            records = self._access.all_rows(self._entity_class).filter(pk__in=[record.pk for record in saved])
            return self.dump(list(self.rows(records.order_by("id"))))
        names = ["id", *(each.field.attname for each in self._in_row.values())]
        return self.dump([[getattr(record, name) for name in names] for record in saved])

    def etag(self, record: dict[str, Any], expanded: dict[str, Any] | None = None) -> str:
        """A digest of the stored values that the user sees. After a dash come those of what else an answer shows."""
        computed = {name: record[name] for name, each in self.fields.items() if each.attribute.formula}
        stored = {name: value for name, value in record.items() if name not in computed}
        digests = (
            sha256(to_json(part, inf_nan_mode="strings")).hexdigest()[:20]
            for part in (stored, computed, expanded)
            if part
        )
        return f'"{"-".join(digests)}"'

    def matches(self, record: dict[str, Any], if_match: str) -> bool:
        """Only the stored values count, since a formula's result may change with the clock or with other records."""
        # A proxy that compresses an answer marks its tag as weak.
        tags = (tag.strip().removeprefix("W/").strip('"').partition("-")[0] for tag in if_match.split(","))
        return not {"*", self.etag(record).strip('"').partition("-")[0]}.isdisjoint(tags)


def _dump(field: AttributeField, keys: Sequence[int], values: Sequence[Any]) -> Sequence[Any]:
    if field.attribute.type == "file":
        url = partial(download_url, field.entity.name)
        pairs = zip(keys, values, strict=True)
        return [url(key, field.attribute.name, str(value)) if value else value for key, value in pairs]
    if (dump := field.rules.dumper) is as_it_is:
        return values
    return [None if value is None else dump(value) for value in values]


def linked_keys(field: AttributeField, keys: Sequence[int], access: Access) -> dict[int, list[Any]]:
    """Only the links that the user may see."""
    links = defaultdict(list)
    pairs = access.links(field).filter(source__in=keys).order_by("target_id")
    for source, target in pairs.values_list("source_id", "target_id"):
        links[source].append(target)
    return links
