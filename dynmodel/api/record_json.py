"""Records to JSON and back."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import suggest
from dynmodel.storage.classes import EntityClass


class RecordReader:
    """Goes from rows straight to JSON values, without making model instances."""

    def __init__(self, entity_class: EntityClass) -> None:
        self._fields = list(entity_class.fields.values())
        self._columns = ["id", *(each.field.attname for each in self._fields)]

    def rows(self, records: QuerySet[Any]) -> QuerySet[Any, tuple[Any, ...]]:
        return records.values_list(*self._columns)

    def dump(self, row: Sequence[Any]) -> dict[str, Any]:
        values = zip(self._fields, row[1:], strict=True)
        return {"id": row[0], **{each.attribute.name: each.rules.dump(value) for each, value in values}}

    def dump_instance(self, record: Any) -> dict[str, Any]:
        return self.dump([getattr(record, column) for column in self._columns])


def write_record(
    entity_class: EntityClass, record: Any, data: Any, *, partial: bool = False, prefix: str = ""
) -> dict[str, Any]:
    """Sets the attributes in `data`, validates, saves and returns the record. `id` in `data` is ignored."""
    if not isinstance(data, dict):
        raise InvalidArgumentError.for_fields({prefix.rstrip(".") or "body": ["Expected a JSON object."]})
    fields = entity_class.fields
    unknown = [name for name in data if name != "id" and name not in fields]
    problems = {name[:100]: [f"There is no such attribute.{suggest(name, fields)}"] for name in unknown[:20]}
    for name, each in fields.items():
        if name in data:
            try:
                setattr(record, each.field.attname, each.rules.parse(data[name]))
            except ValueError as error:
                problems[name] = [str(error)]
                continue
        left_out = name not in data and not partial and each.attribute.default is None
        if each.attribute.required and (left_out or getattr(record, each.field.attname) is None):
            problems[name] = ["This is required."]
    try:
        record.full_clean(exclude=[each.name for name, each in fields.items() if name in problems] + ["id"])
    except ValidationError as error:
        names = {each.name: name for name, each in fields.items()}
        problems |= {names.get(field, field): messages for field, messages in error.message_dict.items()}
    if problems:
        raise InvalidArgumentError.for_fields({prefix + name: messages for name, messages in problems.items()})
    record.save()
    return RecordReader(entity_class).dump_instance(record)
