"""From JSON, or a form, to a saved record."""

import json
from decimal import Decimal
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from rest_framework.exceptions import PermissionDenied

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import suggest
from dynmodel.storage.access import Access
from dynmodel.storage.entity_class import AttributeField, EntityClass
from dynmodel.storage.reading import linked_keys
from dynmodel.storage.saving import check_stored, store


class RecordWriter:
    def __init__(self, entity_class: EntityClass, access: Access) -> None:
        self._fields, self._access = entity_class.fields, access
        self._visible = access.visible(entity_class)

    def write(self, record: Any, data: Any, *, partial: bool = False, prefix: str = "") -> Any:
        """Sets the attributes in `data`, validates and saves, and returns the record.

        `id` and formulas in `data` are ignored, so that a record can be sent back as it was read.
        """
        if not isinstance(data, dict):
            raise InvalidArgumentError.for_fields({prefix.rstrip(".") or "body": ["Expected a JSON object."]})
        unknown = [name for name in data if name != "id" and name not in self._fields]
        problems = {name[:100]: [f"There is no such attribute.{suggest(name, self._visible)}"] for name in unknown[:20]}
        values = self._values(record, data, problems, partial=partial)
        try:
            for each, value in values.items():
                if not each.is_many:
                    setattr(record, each.field.attname, value)
            # Only what is written is checked, so that no message tells of a value that the user may not see.
            written = {each.name for each in values}
            record.full_clean(
                exclude={"id", *(each.name for each in self._fields.values())} - written, validate_constraints=False
            )
            if not problems:
                store(record, given=list(data), only=None if record._state.adding else written, goes_on=False)
                for each, value in values.items():
                    if each.is_many:
                        getattr(record, each.name).set(value or ())
                check_stored(record)
        except ValidationError as error:
            names = {each.name: name for name, each in self._fields.items()}
            problems |= {names.get(field, NON_FIELD_ERRORS): messages for field, messages in error.message_dict.items()}
        if problems:
            raise InvalidArgumentError.for_fields({prefix + name: messages for name, messages in problems.items()})
        return record

    def _values(
        self, record: Any, data: dict[str, Any], problems: dict[str, list[str]], *, partial: bool
    ) -> dict[AttributeField, Any]:
        values = {}
        for name, each in self._fields.items():
            attribute, may_edit = each.attribute, self._access.may_edit(each)
            if name not in data:
                has_default = attribute.default is not None or attribute.default_formula is not None
                if attribute.required and may_edit and not partial and not has_default:
                    problems[name] = ["This is required."]
                continue
            if name not in self._visible:
                raise PermissionDenied(f"None of your groups may view or change {each.entity.name}.{name}.")
            if attribute.formula:
                continue
            try:
                value = _parse(each, record, _from_form(each, data) if isinstance(data, QueryDict) else data[name])
            except ValueError as error:
                problems[name] = [str(error)]
                continue
            if value is None and attribute.required:
                problems[name] = ["This is required."]
            elif may_edit:
                values[each] = value
            elif value != _present(each, record):
                raise PermissionDenied(f"None of your groups may change {each.entity.name}.{name}.")
        return values


def _present(each: AttributeField, record: Any) -> Any:
    if each.is_many:
        return sorted(linked_keys(each, [record.pk])[record.pk]) or None if record.pk else None
    value = getattr(record, each.field.attname)
    return value or None if each.attribute.type == "file" else value


def _from_form(each: AttributeField, form: QueryDict) -> Any:
    """A form has only texts and files. A `many` is its name once for each id."""
    name = each.attribute.name
    if each.is_many:
        return [key for key in form.getlist(name) if key != ""]
    value = form[name]
    if each.attribute.type != "json" or not isinstance(value, str) or not value:
        return value
    try:
        return json.loads(value, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        raise ValueError("Expected a JSON value.") from None


def _parse(each: AttributeField, record: Any, raw: Any) -> Any:
    if each.attribute.type == "file":
        present = _present(each, record)
        if present and raw == present.url:
            return present
        if raw in (None, "") or isinstance(raw, UploadedFile):
            return raw or None
        raise ValueError("Expected a file in a multipart request, or null.")
    if isinstance(raw, UploadedFile):
        raise ValueError("This takes no file.")
    value = each.rules.parse(raw)
    if each.is_many and value:
        found = set(each.field.related_model._base_manager.filter(pk__in=value).values_list("pk", flat=True))
        if missing := [str(key) for key in value if key not in found]:
            raise ValueError(f"{each.attribute.to} has no record {', '.join(missing[:10])}.")
    return value
