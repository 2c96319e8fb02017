"""A record's value as plain text, for one user."""

from typing import Any, NamedTuple

from dynmodel.admin.links import stand_in
from dynmodel.records.access import Access
from dynmodel.records.names import record_name
from dynmodel.records.users import is_user_model, user_name
from dynmodel.records.wording.values import format_value
from dynmodel.storage.classes.entity_class import AttributeField, Record


class Linked(NamedTuple):
    name: str
    #: None if the user may not open it.
    record: Any = None


def value_text(access: Access, field: AttributeField, record: Record) -> str:
    """Whole and not escaped. It is empty for an empty value, and for an attribute that is hidden from the user."""
    if not access.may_see(field):
        return ""
    if field.attribute.to:
        return ", ".join(each.name for each in linked_records(access, field, record))
    return format_value(field, getattr(record, field.name))


def linked_records(access: Access, field: AttributeField, record: Record) -> list[Linked]:
    """A reference to a hidden record gives its number. A `many` leaves hidden records out."""
    if field.is_many:
        targets = getattr(record, field.name).all() if record.pk is not None else ()
        is_limited = access.hides_links(field)
        return [_linked(access, field, each) for each in targets if not is_limited or access.may_see_record(each)]
    if (key := getattr(record, field.field.attname)) is None:
        return []
    # `link_prefetches` leaves None for a hidden record, for which a required link would raise.
    target = field.field.get_cached_value(record) if field.field.is_cached(record) else getattr(record, field.name)
    return [Linked(stand_in(field, key)) if target is None else _linked(access, field, target)]


def _linked(access: Access, field: AttributeField, target: Any) -> Linked:
    if isinstance(target, Record):
        return Linked(record_name(access, target), target if access.may_see_record(target) else None)
    if access.may_browse(str(field.attribute.to)):
        return Linked(str(target), target)
    return Linked(user_name(target) if is_user_model(field.attribute.to) else stand_in(field, target.pk))
