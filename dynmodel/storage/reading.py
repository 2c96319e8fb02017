"""Records as JSON values, for the REST API and for export."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet

from dynmodel.storage.access import Access
from dynmodel.storage.entity_class import AttributeField, EntityClass
from dynmodel.storage.files import download_url


class RecordReader:
    """Goes from rows straight to JSON values, without making model instances."""

    def __init__(self, entity_class: EntityClass, access: Access) -> None:
        self._model = entity_class.model
        self.fields = access.visible(entity_class)
        self._in_row = {name: each for name, each in self.fields.items() if not each.is_many}

    def rows(self, records: QuerySet[Any]) -> QuerySet[Any, tuple[Any, ...]]:
        return records.values_list("id", *(each.field.attname for each in self._in_row.values()))

    def dump(self, rows: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
        records = {row[0]: {"id": row[0], **dict.fromkeys(self.fields)} for row in rows}
        for key, *values in rows:
            for (name, each), value in zip(self._in_row.items(), values, strict=True):
                records[key][name] = _dump(each, key, value)
        for name, each in self.fields.items():
            if each.is_many:
                links = linked_keys(each, list(records))
                for key, record in records.items():
                    record[name] = links[key]
        return list(records.values())

    def read(self, keys: Sequence[int]) -> list[dict[str, Any]]:
        return self.dump(list(self.rows(self._model.objects.filter(pk__in=keys).order_by("id"))))


def _dump(each: AttributeField, key: int, value: Any) -> Any:
    if each.attribute.type == "file" and value:
        return download_url(each.entity.name, key, each.attribute.name, str(value))
    return each.rules.dump(value)


def linked_keys(each: AttributeField, keys: Sequence[int]) -> dict[int, list[Any]]:
    links = defaultdict(list)
    pairs = each.field.remote_field.through.objects.filter(source__in=keys).order_by("target_id")
    for source, target in pairs.values_list("source_id", "target_id"):
        links[source].append(target)
    return links
