"""Keeps the addresses of a sheet's hyperlinks, in a column of their own for each column that has some."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from dynmodel.errors import TooLargeError
from dynmodel.schema.names import quote
from dynmodel.transfer.limits import MAX_SHEET_LINKS, check_width
from dynmodel.transfer.sources.sheet_extras import Place
from dynmodel.transfer.sources.table import Batch, Table


def add_addresses(table: Table, links: Sequence[tuple[Place, Place, str]], left: int) -> None:
    """`left` is the position in the sheet of the table's first column. A cell that shows its address needs no more."""
    if not links:
        return
    # By a column's position, and then by a row's number.
    addresses: dict[int, dict[int, str]] = {}
    count = 0
    for (top, first), (bottom, last), address in links:
        for at in range(max(first - left, 0), min(last - left + 1, len(table.headers))):
            if (count := count + abs(bottom - top) + 1) > MAX_SHEET_LINKS:
                raise TooLargeError(f"{table.title} has more than {MAX_SHEET_LINKS:,} hyperlinks. Save it as CSV.")
            addresses.setdefault(at, {}).update(dict.fromkeys(range(top + 1, bottom + 2), address))
    hiding = {
        at
        for batch in table.batches()
        for at, own in addresses.items()
        for number, cell in zip(batch.numbers, batch.columns[at], strict=True)
        if number in own and _bare(own[number]) != _bare(cell)
    }
    for at in sorted(hiding):
        header = table.headers[at] or f"Column {at + 1}"
        table.headers.append(f"{header} link")
        table.notes.append(f"The addresses of the hyperlinks under {quote(header)} are in {quote(table.headers[-1])}.")
    check_width(table.title, len(table.headers))
    table.batches = partial(_with_addresses, table.batches, [addresses[at] for at in sorted(hiding)])


def _bare(address: str) -> str:
    """A spreadsheet completes what is typed with a scheme and a slash."""
    return address.removeprefix("mailto:").split("://", 1)[-1].removesuffix("/")


def _with_addresses(batches: Callable[[], Iterator[Batch]], columns: list[dict[int, str]]) -> Iterator[Batch]:
    for batch in batches():
        added = [[column.get(number, "") for number in batch.numbers] for column in columns]
        yield replace(batch, columns=[*batch.columns, *added])
