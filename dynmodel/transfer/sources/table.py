"""What every kind of file is read into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dynmodel.schema.types import TypeName
from dynmodel.transfer.options import DecimalMark, Layout

_BATCH_CELLS = 40_000


def batch_rows(width: int) -> int:
    """Larger batches live long enough to set off the garbage collector's full passes."""
    return min(1000, _BATCH_CELLS // max(width, 1) + 1)


@dataclass(frozen=True)
class Batch:
    #: Each row's number as its file's own program would show it.
    numbers: Sequence[int]
    columns: Sequence[Sequence[str]]
    #: Rows that are not among those, since they are no records: the number of each, and why.
    faults: Sequence[tuple[int, str]] = ()
    #: The numbers of the rows that ended before the header does, and were filled up with empty cells.
    short: Sequence[int] = ()


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    #: Empty for the target's primary key.
    target_columns: tuple[str, ...] = ()
    on_delete: str = ""


@dataclass
class DeclaredColumn:
    #: Keys of an attribute. With no `type`, the values decide.
    keys: dict[str, Any] = field(default_factory=dict)
    required: bool = False
    default: str | None = None
    choices: tuple[str, ...] = ()


@dataclass
class Declaration:
    """What SQL says of a table. It names columns in any letter case."""

    columns: list[DeclaredColumn] = field(default_factory=list)
    primary_key: tuple[str, ...] = ()
    uniques: list[tuple[str, ...]] = field(default_factory=list)
    indexed: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)


@dataclass(kw_only=True, eq=False)
class Table:
    file: str
    #: The sheet, table or list, if the file has several.
    sheet: str | None = None
    headers: list[str]
    #: Reads all the rows, from the start each time.
    batches: Callable[[], Iterator[Batch]] = lambda: iter(())
    notes: list[str] = field(default_factory=list)
    declaration: Declaration | None = None
    #: How it was read. What its kind of file has no use for is None.
    layout: Layout = field(default_factory=Layout)
    #: The types that the user has chosen, by position.
    types: dict[int, TypeName] = field(default_factory=dict)
    #: The mark that the kind of file implies, and the one that it makes likely enough to need no question.
    implied_mark: DecimalMark | None = None
    likely_mark: DecimalMark | None = "point"

    @property
    def title(self) -> str:
        return f"{self.file}, {self.sheet}" if self.sheet else self.file

    def positions(self, names: Sequence[str]) -> tuple[int, ...]:
        """Empty unless it has all those columns."""
        known = {header.lower(): at for at, header in enumerate(self.headers)}
        return tuple(known[name.lower()] for name in names) if all(name.lower() in known for name in names) else ()


@dataclass
class Contents:
    tables: list[Table] = field(default_factory=list)
    #: A sentence for each thing in the files that is not imported.
    omissions: list[str] = field(default_factory=list)
    #: The same for whole tables that cannot be read, whose loss needs confirming.
    lost_tables: list[str] = field(default_factory=list)
