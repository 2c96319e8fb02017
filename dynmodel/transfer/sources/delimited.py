"""CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.transfer.limits import MAX_CELL_CHARACTERS
from dynmodel.transfer.sources.encoding import TextFile
from dynmodel.transfer.sources.grid import is_heading, read_grid
from dynmodel.transfer.sources.table import Contents

_DELIMITERS = "\t;,|"
#: Excel's way for a file to name its delimiter.
_DECLARATION = re.compile(r'"?sep=([^\w\s"]|\t)"?[\s,;]*')


def read_delimited(text: TextFile) -> Contents:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with closing(text.lines()) as lines:
        head = list(islice(filter(str.strip, lines), 100))
    if max(map(len, head), default=0) > MAX_CELL_CHARACTERS:
        raise TooLargeError(f"A line of {text.name} has more than {MAX_CELL_CHARACTERS:,} characters.")
    declared = _DECLARATION.fullmatch(head[0]) if head else None
    delimiter = declared[1] if declared else max(_DELIMITERS, key=partial(_fit, head))
    if not declared and not _fit(head, delimiter)[0]:
        # One column, in which a comma is part of the value.
        delimiter = "\x1f"
    table = read_grid(text.name, None, partial(_rows, text, delimiter, bool(declared)), is_text=True)
    if table is None:
        raise InvalidArgumentError(f"{text.name} is empty.")
    table.notes += text.notes
    table.implied_mark = "point" if delimiter == "," else None
    table.likely_mark = table.implied_mark
    return Contents([table])


def _fit(head: Sequence[str], delimiter: str) -> tuple[float, int]:
    """The share of rows that the delimiter cuts as it does the header, and into how many cells."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    widths = Counter(map(len, rows))
    headers = [
        row for at, row in enumerate(rows[:20]) if len(row) > 1 and (at == 0 or len(row) > 2 or is_heading(row[:1]))
    ]
    fits = [(widths[len(row)] / len(rows), len(row)) for row in headers]
    return max((fit for fit in fits if fit[0] > 0.3 or len(rows[0]) > 1), default=(0, 0))


def _rows(text: TextFile, delimiter: str, is_declared: bool) -> Generator[list[str], None, None]:
    with closing(text.lines()) as lines:
        source = _without_padding(islice(lines, is_declared, None), delimiter)
        # Without `strict`, a quote that is never closed would swallow the rows after it.
        reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = 0
        try:
            for row in reader:
                line = reader.line_num
                yield row
        except csv.Error as error:
            problem = (
                f"A cell has more than {MAX_CELL_CHARACTERS:,} characters."
                if "limit" in str(error)
                else 'A value starts with a quote and does not end with one. Inside quotes, write a quote as "".'
            )
            raise InvalidArgumentError(f"{text.name}, line {line + 1 + is_declared}: {problem}") from None


def _without_padding(lines: Iterable[str], delimiter: str) -> Iterable[str]:
    """Drops spaces after a closing quote."""
    padding = re.compile(rf'(?<!")((?:"")*+") +(?={re.escape(delimiter)}|[\r\n]|$)')
    return (padding.sub(r"\1", line) if '" ' in line else line for line in lines)
