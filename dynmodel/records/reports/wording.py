"""What the `by` and the `values` of a report share: their headings, and the text of a plain result."""

from decimal import Decimal
from typing import Any

from django.utils.formats import number_format
from django.utils.translation import get_language

from dynmodel.records.access import Access
from dynmodel.records.wording.values import format_value, plain_text
from dynmodel.schema.formulas.summaries import Column
from dynmodel.schema.scope import Member

_USUAL_PLACES, _MAX_PLACES = 2, 10


def language() -> str:
    return get_language() or "en"


def member_label(member: Member) -> str:
    return member.owner.plural_in(language()) if member.is_reverse else member.attribute.label_in(language())


def number_text(number: Decimal, places: int | None, *, grouped: bool = True) -> str:
    """With no `places`, as for a quotient, it is rounded to two, or to as many as it takes not to read as zero."""
    if places is None:
        places = min(max(_USUAL_PLACES, 1 - number.adjusted()), _MAX_PLACES) if number else _USUAL_PLACES
    # Django would cut the digits off.
    rounded = f"{number:z.{places}f}"
    return number_format(rounded, places, force_grouping=True) if grouped else rounded


def attribute_text(access: Access, column: Column, value: Any) -> str:
    """A result as the attribute that it comes from shows it, if it comes from one."""
    member = column.member
    owner = member and not member.is_reverse and access.state.classes.get(member.owner.name)
    if member and owner and (field := owner.fields.get(member.attribute.name)):
        return format_value(field, int(value) if field.attribute.type == "integer" else value)
    if isinstance(value, Decimal):
        is_whole = column.type_name == "integer" or (column.places is None and value == int(value))
        # A small whole number may be a year.
        return number_text(value, 0 if is_whole else column.places, grouped=not is_whole or abs(value) >= 10_000)
    return plain_text(value)
