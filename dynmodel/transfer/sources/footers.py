"""Guesses where a table ends: at totals and footnotes, or where another one starts."""

import re
from collections.abc import Sequence

from dynmodel.transfer.sources.shapes import WORD, Row, count_filled, is_heading, kind_of, kinds_in, words_above

_FOOTER_ROWS = 6
_TITLE_ROWS = 2
_TOTAL = re.compile(
    r"(grand |sub-?)?totals?( (sales|amount|costs?|revenue|due|net|gross|\d{4}))?:?|sum:?|summe:?|gesamt:?",
    re.IGNORECASE,
)


def next_table(rows: Sequence[Row], before: int, names: list[str], values: dict[int, str]) -> tuple[int, int] | None:
    """Where in `rows` another table starts after a gap, perhaps with a title, and the number of its header.

    `before` numbers the row before them. `names` and `values` are the header and the columns of values so far.
    """
    if rows[-1][0] - before == len(rows):
        return None
    for at, (number, _) in enumerate(rows):
        if number > (rows[at - 1][0] if at else before) + 1:
            near = rows[at : at + _TITLE_ROWS + 2]
            titles = next((each for each, (_, row) in enumerate(near) if count_filled(row) > 1), len(near))
            if _is_header(near[titles:], values) and near[titles][1] != names:
                return at, near[titles][0]
    return None


def _is_header(rows: Sequence[Row], values: dict[int, str]) -> bool:
    """It has words where the table above it has values, or where the row below it has."""
    if len(rows) < 2 or rows[1][0] > rows[0][0] + 1 or not is_heading(row := rows[0][1]):
        return False
    below = {at: kind for at, kind in kinds_in(rows[1][1]).items() if kind != WORD}
    return bool(words_above(row, values) or words_above(row, below))


def footer_length(rows: Sequence[Row], width: int) -> int:
    """A total or a footnote, and the few lone cells or further totals after it."""
    length = 0
    for back in range(1, min(len(rows), _FOOTER_ROWS) + 1):
        upto = rows[: len(rows) - back + 1]
        if _is_footer(upto, width):
            length = back
        elif count_filled(upto[-1][1]) > 1:
            break
    return length


def _is_footer(rows: Sequence[Row], width: int) -> bool:
    first, *rest = (cell for cell in map(str.strip, rows[-1][1]) if cell)
    if not rest:
        return width > 2 and len(rows) > 1 and rows[-1][0] > rows[-2][0] + 1 and is_heading([first])
    return bool(_TOTAL.fullmatch(first) and all(kind_of(cell) != WORD for cell in rest))
