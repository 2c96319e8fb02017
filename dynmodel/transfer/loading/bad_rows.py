"""The rows that cannot be loaded: all are counted, and the first are described."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import counted, quote
from dynmodel.transfer.cells import Unusable, showable
from dynmodel.transfer.sources.table import Batch, Table

MAX_DESCRIBED = 100

#: The position of a column, or None for the whole row, and what is wrong there.
Problem = tuple[int | None, str]


class BadCell(BaseModel):
    source: str
    row: int
    column: str | None = None
    value: str | None = None
    message: str

    def __str__(self) -> str:
        column = f", column {quote(self.column)}" if self.column is not None else ""
        value = f" ({quote(self.value)})" if self.value else ""
        return f"{self.source}, row {self.row}{column}{value}: {self.message}"


class BadRows:
    def __init__(self) -> None:
        self.count = 0
        self._cells: list[BadCell] = []

    @property
    def is_full(self) -> bool:
        return len(self._cells) >= MAX_DESCRIBED

    @property
    def cells(self) -> list[BadCell]:
        return sorted(self._cells[:MAX_DESCRIBED], key=lambda cell: (cell.source, cell.row))

    def add(self, table: Table, row: int, problems: Iterable[Problem], cells: Sequence[str] = ()) -> None:
        """Call it once for each row."""
        self.count += 1
        for position, message in () if self.is_full else problems:
            cell = BadCell(source=table.title, row=row, message=showable(message))
            if position is not None:
                cell.column = table.headers[position] or f"#{position + 1}"
                cell.value = showable(_as_written(cells[position])[:100]) if cells else None
            self._cells.append(cell)

    def add_batch(self, table: Table, batch: Batch, problems: "BatchProblems") -> None:
        for row, message in batch.faults:
            self.add(table, row, [(None, message)])
        for at in sorted(problems):
            self.add(table, batch.numbers[at], problems[at], [column[at] for column in batch.columns])


def _as_written(cell: str) -> str:
    return cell.shown if isinstance(cell, Unusable) else cell


class BatchProblems(defaultdict[int, list[Problem]]):
    """By a row's position in its batch."""

    def __init__(self) -> None:
        super().__init__(list)

    def enter(self, column: int | None, refusals: dict[int, str]) -> None:
        for at, message in refusals.items():
            self[at].append((column, message))


class BadRowsError(InvalidArgumentError):
    def __init__(self, bad_rows: BadRows) -> None:
        self.count, self.cells = bad_rows.count, bad_rows.cells
        self.summary = f"{counted(self.count, 'row')} cannot be loaded, so nothing was changed."
        super().__init__(f"{self.summary} {self.cells[0]}")

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "bad_row_count": self.count, "bad_rows": [dict(cell) for cell in self.cells]}
