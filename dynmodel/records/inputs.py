"""From a record as JSON, or as a form's texts, to a write."""

import json
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any

from django.core.files import File
from django.utils.datastructures import MultiValueDict

from dynmodel.records.access import Access
from dynmodel.records.constraints import Clash, InvalidRecordError, Problem
from dynmodel.records.link_keys import resolve_link
from dynmodel.records.saving import RecordWriter
from dynmodel.schema.names import suggest
from dynmodel.schema.parsing import parse_json_integer
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record


def write_json(
    writer: RecordWriter,
    access: Access,
    record: Record | None,
    data: Any,
    *,
    whole: bool = True,
    prefix: str = "",
    created: Mapping[int, int] | None = None,
) -> Record:
    """Changes `record`, or with None creates one. With `whole`, `data` must name the required attributes.

    `id`, formulas and `on_save` attributes in `data` are ignored, so that a record can be sent back as it was read.
    A link may be an object with a unique attribute of its target. `prefix` goes before each name in a refusal.
    `created` gives by id the positions of a list's new records. A refusal takes those ids back, so it names the item.
    """
    if not isinstance(data, dict):
        raise InvalidRecordError.for_fields({prefix.rstrip(".") or "body": ["Expected a JSON object."]})
    fields, inputs, problems = writer.entity_class.fields, {}, list[Problem]()
    for name, each in fields.items():
        attribute = each.attribute
        if name in data:
            access.require_visible(each)
            try:
                if not (attribute.formula or attribute.on_save):
                    given = _input(each, record, data)
                    inputs[each] = resolve_link(access, each, given) if attribute.to else given
            except ValueError as error:
                problems.append((each, str(error)))
        elif whole and attribute.required and attribute.default is attribute.default_formula is None:
            problems += [(each, "This is required.")] if access.may_edit(each) else []
    unknown = {
        name[:100]: [f"There is no such attribute.{suggest(name, access.visible(writer.entity_class))}"]
        for name in [str(name) for name in data if name != "id" and name not in fields][:20]
    }
    try:
        if record is None:
            record = writer.create(inputs, problems=problems, check=not unknown)
        else:
            writer.update(record, inputs, problems=problems, check=not unknown)
        refused = {}
    except InvalidRecordError as error:
        refused = {
            name: [_naming_holder(each, access, writer.entity_class, created or {}) for each in messages]
            for name, messages in (error.fields or {}).items()
        }
    if record is None or unknown or refused:
        raise InvalidRecordError.for_fields({prefix + name: each for name, each in (unknown | refused).items()})
    return record


def lock_for_json(writer: RecordWriter, items: Iterable[Any], keys: Collection[int] = ()) -> None:
    """Before several `write_json`, as `RecordWriter.lock_related`."""
    fields = writer.entity_class.fields
    records = (item for item in items if isinstance(item, dict))
    writer.lock_related(keys, ({fields[name]: item[name] for name in item if name in fields} for item in records))


def _naming_holder(message: str, access: Access, entity_class: EntityClass, created: Mapping[int, int]) -> str:
    if isinstance(message, Clash) and message.holder in created:
        return Clash.of(f"{message} It is item {created[message.holder]} of this list.", message.holder)
    if not (isinstance(message, Clash) and access.may("view", entity_class.entity)):
        return message
    # The record is looked for afresh, since this very transaction may have changed who sees it.
    if not access.rows(entity_class).filter(pk=message.holder).exists():
        return message
    return Clash.of(f"{message} It is {entity_class.entity.name} {message.holder}.", message.holder)


def _input(field: AttributeField, record: Record | None, data: dict[str, Any]) -> Any:
    raw = _from_form(field, data) if isinstance(data, MultiValueDict) else data[field.attribute.name]
    if field.attribute.type != "file":
        if isinstance(raw, File):
            raise ValueError("This takes no file.")
        return raw
    # A text must never come to stand for a path on the disk.
    present = record and getattr(record, field.name)
    if present and raw == present.url:
        return present
    if raw in (None, "") or (isinstance(raw, File) and raw.name):
        return raw or None
    raise ValueError("Expected a file in a multipart request, or null.")


def _from_form(field: AttributeField, form: MultiValueDict[str, Any]) -> Any:
    """A form has only texts and files. A `many` is its name once for each id."""
    name = field.attribute.name
    if field.is_many:
        return [key for key in form.getlist(name) if key != ""]
    value = form[name]
    if field.attribute.type != "json" or not isinstance(value, str) or not value:
        return value
    try:
        return json.loads(value, parse_float=Decimal, parse_int=parse_json_integer)
    except (ValueError, ArithmeticError, RecursionError):
        raise ValueError("Expected a JSON value.") from None
