"""CSV and TSV."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain, dropwhile, islice

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.transfer.limits import MAX_CELL_CHARACTERS
from dynmodel.transfer.options import NO_DELIMITER, Layout
from dynmodel.transfer.sources.encoding import TextFile
from dynmodel.transfer.sources.grid import read_grid
from dynmodel.transfer.sources.shapes import is_heading, value_columns, words_above
from dynmodel.transfer.sources.table import Contents

_DELIMITERS = "\t;,|"
#: Excel's way for a file to name its delimiter.
_DECLARATION = re.compile(r'"?sep=([^\w\s"]|\t)"?[\s,;]*')


def read_delimited(text: TextFile, given: Layout) -> Contents:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with closing(text.lines()) as lines:
        first = next(lines, "")
        declared = _DECLARATION.fullmatch(first)
        rest = lines if declared else chain([first], lines)
        start = list(islice(dropwhile(str.isspace, islice(rest, max((given.header_row or 1) - 1, 0), None)), 200))
    head = list(filter(str.strip, start))[:100]
    if max(map(len, head), default=0) > MAX_CELL_CHARACTERS:
        raise TooLargeError(f"A line of {text.name} has more than {MAX_CELL_CHARACTERS:,} characters.")
    delimiter = given.delimiter or (declared[1] if declared else _guess_delimiter(start, head))
    rows = partial(_rows, text, delimiter, bool(declared))
    has_quoting = delimiter != "\t" or _is_well_quoted(rows)
    table = read_grid(text.name, None, partial(rows, has_quoting), given, is_text=True)
    if table is None:
        raise InvalidArgumentError(f"{text.name} is empty.")
    table.notes += text.notes
    if delimiter == NO_DELIMITER and not given.delimiter and any(mark in line for line in head for mark in _DELIMITERS):
        table.notes.append("Each line is read as one value. If it has several, set the delimiter.")
    table.layout = table.layout.model_copy(update={"delimiter": delimiter, "encoding": text.encoding})
    table.implied_mark = "point" if delimiter == "," else None
    table.likely_mark = table.implied_mark
    return Contents([table])


def _guess_delimiter(start: Sequence[str], head: Sequence[str]) -> str:
    """`start` has the first lines, and `head` those that are not empty."""
    delimiter = max(_DELIMITERS, key=partial(_fit, head))
    if not _fit(head, delimiter)[0]:
        return NO_DELIMITER
    rows = _split(head, delimiter)
    if len(rows[0]) > 1 or delimiter == "\t" or start[1].isspace():
        return delimiter
    # The first line is a title, or the header of one column whose values have commas, as "Smith, Ann" has.
    at = next(at for at, row in enumerate(rows) if len(row) > 1)
    has_header = words_above(rows[at], value_columns(list(enumerate(rows[at + 1 :]))))
    is_prose = not any(re.search(rf"{re.escape(delimiter)}(?! )", line) for line in head)
    return NO_DELIMITER if is_prose and not has_header else delimiter


def _split(head: Sequence[str], delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    # A quote that is never closed must not hide the tabs after it.
    is_bare = delimiter == "\t" and sum(line.count('"') for line in head) % 2
    with suppress(csv.Error):
        rows += csv.reader(head, delimiter=delimiter, skipinitialspace=True, quotechar=None if is_bare else '"')
    return rows


def _fit(head: Sequence[str], delimiter: str) -> tuple[float, int]:
    """The share of rows that the delimiter cuts as it does the header, and into how many cells."""
    rows = _split(head, delimiter)
    widths = Counter(map(len, rows))
    headers = [
        row for at, row in enumerate(rows[:20]) if len(row) > 1 and (at == 0 or len(row) > 2 or is_heading(row[:1]))
    ]
    fits = [(widths[len(row)] / len(rows), len(row)) for row in headers]
    return max((fit for fit in fits if fit[0] > 0.3 or len(rows[0]) > 1), default=(0, 0))


class _BadQuoteError(InvalidArgumentError):
    pass


def _is_well_quoted(rows: Callable[[bool], Iterable[list[str]]]) -> bool:
    """A spreadsheet quotes the cells of a TSV file that need it. To most other programs a quote is just a character."""
    try:
        deque(rows(True), maxlen=0)
    except _BadQuoteError:
        return False
    return True


def _rows(text: TextFile, delimiter: str, is_declared: bool, has_quoting: bool) -> Generator[list[str], None, None]:
    with closing(text.lines()) as lines:
        source: Iterable[str] = islice(lines, is_declared, None)
        if has_quoting:
            source = _mended(source, delimiter)
        # Without `strict`, a quote that is never closed would swallow the rows after it.
        quote = '"' if has_quoting else None
        reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True, quotechar=quote)
        line = 0
        try:
            for row in reader:
                line = reader.line_num
                yield row
        except csv.Error as error:
            place = f"{text.name}, line {line + 1 + is_declared}"
            if "limit" in str(error):
                raise InvalidArgumentError(
                    f"{place}: A cell has more than {MAX_CELL_CHARACTERS:,} characters."
                ) from None
            problem = 'A value starts with a quote and does not end with one. Inside quotes, write a quote as "".'
            raise _BadQuoteError(f"{place}: {problem}") from None


def _mended(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Drops spaces after a closing quote, and quotes a cell such as `"Big" box`. Well-formed CSV has neither."""
    mark = re.escape(delimiter)
    padding = re.compile(rf'(?<!")((?:"")*+") +(?={mark}|[\r\n]|$)')
    partly_quoted = re.compile(rf'"(?<![^{mark}]")[^"{mark}\r\n]++"[^"{mark}\r\n][^{mark}\r\n]*+')
    for line in lines:
        if '" ' in line and delimiter != " ":
            line = padding.sub(r"\1", line)
        if '"' in line and delimiter != "\t":
            line = partly_quoted.sub(lambda found: '"{}"'.format(found[0].replace('"', '""')), line)
        yield line
