"""The order of a list of records."""

from django.db.models import F, OrderBy

from dynmodel.records.access import Access
from dynmodel.records.filterset import refusal
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.types import OPAQUE_TYPES
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.text.sorting import Alphabetical


def sorted_by(field: AttributeField | None) -> F | Alphabetical:
    """What an attribute sorts by, or with None the id. Text sorts alphabetically."""
    if field is None:
        return F("id")
    return Alphabetical(field.field.attname) if field.attribute.definition.is_text else F(field.field.attname)


def order_term(field: AttributeField | None, *, descending: bool = False) -> OrderBy:
    # The two databases disagree on where empty values go unless they are told. Told so of the id, PostgreSQL would not
    # read its index backwards.
    return OrderBy(sorted_by(field), descending=descending, nulls_last=True if field else None)


def parse_ordering(entity_class: EntityClass, access: Access, text: str) -> list[OrderBy]:
    """Reads the parameter `ordering`, such as `-total,name`."""
    if not text:
        return []
    visible = access.visible(entity_class).items()
    sortable = {name: each for name, each in visible if each.attribute.type not in OPAQUE_TYPES} | {"id": None}
    ordering = []
    for term in filter(None, map(str.strip, text.split(","))):
        name = term.removeprefix("-")
        if name not in sortable:
            if name in entity_class.fields:
                access.require_visible(entity_class.fields[name])
            raise refusal("ordering", f"Cannot order by {quote(name)}.{suggest(name, sortable)}")
        ordering.append(order_term(sortable[name], descending=term != name))
    return ordering
