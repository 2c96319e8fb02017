"""Chooses the one format in which a type change reads the texts of a column."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, F, Q, TextField, Value
from django.db.models.functions import Replace

from dynmodel.conf import installation_zone
from dynmodel.schema.document import Attribute
from dynmodel.schema.notation.formats import ColumnNotation
from dynmodel.schema.notation.headers import latest_day
from dynmodel.schema.notation.stored_texts import fitting_ways, format_option
from dynmodel.storage.catalogue import Column, Table
from dynmodel.storage.physical import field_name, stored_rows


def stated_notation(attribute: Attribute) -> ColumnNotation:
    """What the document says, whatever the rows show."""
    latest = latest_day(attribute.name.lower()) if format_option(attribute.definition) == "date_order" else None
    return ColumnNotation(date_order=attribute.date_order, decimal_mark=attribute.decimal_mark, latest=latest)


def choose_notation(attribute: Attribute, table: Table, old: Column) -> tuple[ColumnNotation, tuple[str, ...]]:
    """With the formats that fit equally well, if the texts leave the choice open."""
    notation, option = stated_notation(attribute), format_option(attribute.definition)
    if option is None or not old.shape.definition.is_text:
        return notation, ()
    if attribute.type == "datetime" and (zone := installation_zone().key) != "UTC":
        notation = notation.model_copy(update={"zone": zone})
    if getattr(notation, option):
        return notation, ()
    ways = fitting_ways(option, _counted_texts(table, old, option))
    return (notation.model_copy(update={option: ways[0]}), ()) if len(ways) == 1 else (notation, ways)


def narrows(open_ways: tuple[str, ...], attribute: Attribute, table: Table, old: Column) -> bool:
    """Whether the texts of a table with further records rule out one of the formats that were open."""
    option = str(format_option(attribute.definition))
    ways = set(fitting_ways(option, _counted_texts(table, old, option)))
    # Only some texts raise the question of the year coming first.
    return not (ways >= set(open_ways) or ways == {"dmy", "mdy"})


def _counted_texts(table: Table, column: Column, option: str) -> Iterator[tuple[str, int]]:
    name, rows = field_name(column), stored_rows(table.name, [column])
    text: Any = F(name)
    if option == "decimal_mark":
        rows = rows.filter(Q(**{f"{name}__contains": "."}) | Q(**{f"{name}__contains": ","}))
        # Which mark fits depends on no digit but 0, so a million amounts come down to a few patterns.
        for digit in "23456789":
            text = Replace(text, Value(digit), Value("1"), output_field=TextField())
    counted = rows.filter(**{f"{name}__isnull": False}).annotate(_text=text).values("_text").annotate(_rows=Count("id"))
    yield from counted.order_by().values_list("_text", "_rows").iterator()
