"""A cell is text, whatever file it came from, and is empty as "". These subclasses keep what the file knew beyond."""

import re
from collections.abc import Sequence

from dynmodel.schema.notation.formats import Number as Number
from dynmodel.schema.notation.formats import Verbatim as Verbatim


class Absent(str):
    """Empty because a JSON object lacks the key. Unlike null, it leaves an existing record's value alone."""


class Unusable(str):
    """Empty because a workbook has an error there, or a formula with no saved result. Nobody emptied it."""

    #: The error, such as `#N/A`, or the formula with its `=`.
    shown: str

    @classmethod
    def showing(cls, shown: str) -> "Unusable":
        cell = cls()
        cell.shown = shown
        return cell


#: What a spreadsheet would run or trim. Apostrophes before it count too, so that guarding can be undone exactly.
_NEEDS_GUARD = re.compile(r"'*[=+\-@\s\uff1d\uff0b\uff0d\uff20]")


def guarded(text: str) -> str:
    """`text` for a CSV file, with an apostrophe before it if it starts like a formula."""
    return f"'{text}" if _NEEDS_GUARD.match(text) else text


def tidied(cells: Sequence[str], *, unguard: bool) -> list[str]:
    """Typed cells without their stray spaces. A text of several lines keeps its own."""
    joined = "".join(cells)
    if unguard and "\n" not in joined and "'" not in joined:
        return list(map(str.strip, cells))
    return [_tidy(cell, unguard) for cell in cells]


def _tidy(cell: str, unguard: bool) -> str:
    if not (stripped := cell.strip()):
        return cell if isinstance(cell, Unusable) else ""
    if unguard and cell[0] == "'" and _NEEDS_GUARD.match(cell, 1) and stripped != "'":
        return Verbatim(cell[1:])
    return cell if "\n" in cell or isinstance(cell, Number) else stripped


def number_cell(number: float) -> str:
    return str(int(number)) if abs(number) < 1e15 and number == int(number) else Number(number)


def showable(text: str) -> str:
    """For a label or a message: `text` without the characters that no database or JSON answer can hold."""
    return text.replace("\0", "").encode(errors="replace").decode()
