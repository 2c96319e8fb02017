"""Some cells of a column, beside what they become."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from django.utils.dateformat import format as format_date

from dynmodel.conf import installation_zone
from dynmodel.schema.notation.columns import parser_for
from dynmodel.transfer.cells import showable
from dynmodel.transfer.plan import ColumnPlan, Example

_MAX_CHARACTERS = 100


def examples_of(column: ColumnPlan, cells: Sequence[str]) -> list[Example]:
    """Read by the parser that will load them."""
    values, refusals = parser_for(column.type, column.notation).parse(cells)
    labels = {text: each.text for each in column.enum_values for text in each.also}
    return [
        Example(
            cell=showable(cell[:_MAX_CHARACTERS]),
            becomes=None if value is None else showable(labels.get(cell, _in_words(value, cell))[:_MAX_CHARACTERS]),
            problem=showable(refusals[at]) if at in refusals else None,
        )
        for at, (cell, value) in enumerate(zip(cells, values, strict=True))
    ]


def _in_words(value: Any, cell: str) -> str:
    """A month is named, so that the order of a date cannot be mistaken."""
    match value:
        case bool():
            return "Yes" if value else "No"
        case datetime():
            return format_date(value.astimezone(installation_zone()), "j F Y, H:i:s T")
        case date():
            return format_date(value, "j F Y")
        case Decimal():
            return f"{value:f}"
        case list() | dict():
            return cell
    return str(value)
