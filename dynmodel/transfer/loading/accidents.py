"""The cells that hold no value though nobody has emptied them. An update must not put them in a value's place."""

import re
from collections.abc import Sequence
from typing import Any

from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.transfer.cells import Unusable
from dynmodel.transfer.sources.table import Batch

_ERROR = r"#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR)!)|Err:5[0-9]{2}|NaN"
#: A text could be `n/a` or `none` on purpose, but it is never one of these.
_IS_ERROR = re.compile(rf"\s*(?:{_ERROR})\s*").fullmatch
_LISTS_ERROR = re.compile(rf"(?<![^,;\s\[\"])(?:{_ERROR})(?![^,;\s\]\"])").search
_MISSING = Unusable.showing("")


def rows_of(batch: Batch) -> list[tuple[int, Sequence[str]]]:
    """Each row's number and cells. In a row that is cut short, the empty cells at the end are not taken as meant."""
    rows: dict[int, Sequence[str]] = dict(zip(batch.numbers, zip(*batch.columns, strict=True), strict=True))
    for number in batch.short:
        cells = rows[number]
        end = max((at + 1 for at, cell in enumerate(cells) if cell), default=0)
        rows[number] = (*cells[:end], *[_MISSING] * (len(cells) - end))
    return list(rows.items())


def may_have_errors(cells: Sequence[str]) -> bool:
    """If not, `is_no_value` holds for none of the filled cells that have been read as a value."""
    return bool(re.search(_ERROR, "\n".join(cells)))


def is_no_value(field: AttributeField | None, cell: str, value: Any) -> bool:
    """`value` is what the cell has been read as, for this attribute or with None for an id."""
    if not cell:
        return isinstance(cell, Unusable)
    if field and field.attribute.type == "json":
        return isinstance(value, str) and bool(_IS_ERROR(cell))
    if value is None:
        # An empty list is how JSON says that there are no links.
        return "".join(cell.split()) not in ("", "[]")
    if field and field.is_many:
        return bool(_LISTS_ERROR(cell))
    return bool(field and field.attribute.definition.is_text and _IS_ERROR(cell))


def erasure_message(cell: str) -> str:
    if cell is _MISSING:
        return "The row ends before this column, which would erase the stored value. Give the row all its cells."
    if isinstance(cell, Unusable) and cell.shown.startswith("="):
        return "The formula has no saved result, which would erase the stored value. Open the workbook and save it."
    return "This is no value, and would erase the stored one. Correct it, or empty the cell if that is meant."
