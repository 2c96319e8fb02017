"""Tries every parser on all the cells of a column, and keeps only a few facts about the outcome."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, localcontext
from typing import Any

from dynmodel.schema.types import TYPES, TypeName
from dynmodel.transfer.cells import Verbatim
from dynmodel.transfer.options import Notation
from dynmodel.transfer.parsing.columns import EMPTY_MARKS, Parser, moment_parser, number_parser, parser_for
from dynmodel.transfer.parsing.dates import SERIAL, SHORT_YEAR, has_time
from dynmodel.transfer.parsing.numbers import is_code, unit_of

MAX_DISTINCT = 20
EXACT_DIGITS = 15
_PROBE, _MAX_MISFITS = 24, 100


@dataclass(kw_only=True)
class Trial:
    """One way of reading a column. It is given up once too many cells do not fit for that to be a slip."""

    parser: Parser
    is_running: bool = True
    misfits: int = 0
    first_misfit: tuple[int, str] = (0, "")

    @property
    def fits(self) -> bool:
        return self.is_running and not self.misfits

    def run(self, counts: Counter[str], row_of: Callable[[str], int]) -> list[Any]:
        cells = list(counts)
        if self.is_running and len(self.parser.parse(cells[:_PROBE])[1]) > _PROBE // 2:
            self.is_running = False
        if not self.is_running:
            return []
        values, refusals = self.parser.parse(cells)
        if refusals and not self.misfits:
            self.first_misfit = row_of(cells[min(refusals)]), cells[min(refusals)]
        self.misfits += sum(counts[cells[at]] for at in refusals)
        self.is_running = self.misfits <= _MAX_MISFITS
        self.observe(cells, [value for value in values if value is not None])
        return values

    def observe(self, cells: list[str], values: list[Any]) -> None:
        """Lets a subclass keep what it needs to know of the values."""


@dataclass(kw_only=True)
class NumberTrial(Trial):
    largest: Decimal = Decimal(0)
    #: The most that were written, zeros included.
    places: int = 0
    has_fractions: bool = False
    #: Whether a float would change some value.
    exceeds_floats: bool = False
    code: str | None = None
    units: set[str] = field(default_factory=set)

    @property
    def whole_digits(self) -> int:
        return max(self.largest.adjusted() + 1, 1)

    def observe(self, cells: list[str], values: list[Any]) -> None:
        if not values:
            return
        self.largest = max(self.largest, max(values), min(values).copy_abs())
        self.places = max(self.places, written_places(values))
        if self.places and not self.has_fractions:
            self.has_fractions = any(value != value.to_integral_value() for value in values)
        if self.whole_digits + self.places > EXACT_DIGITS and not self.exceeds_floats:
            self.exceeds_floats = not all(map(_survives_as_float, values))
        if self.parser.is_plain(cells):
            self.units.add("")
        else:
            self.code = self.code or next(filter(is_code, cells), None)
            self.units |= set(map(unit_of, cells))


def written_places(values: Sequence[Decimal]) -> int:
    """A sum has as many places as the longest of its terms, and is far quicker than asking each."""
    with localcontext(prec=100):
        return max(-int(sum(values, Decimal(0)).as_tuple().exponent), 0)


def _survives_as_float(value: Decimal) -> bool:
    return value in (Decimal(repr(float(value))), Decimal(f"{float(value):.17g}"))


@dataclass(kw_only=True)
class MomentTrial(Trial):
    has_times: bool = False
    lacks_zones: bool = False
    has_serials: bool = False
    has_dates: bool = False
    has_short_years: bool = False

    def observe(self, cells: list[str], values: list[Any]) -> None:
        self.has_times = self.has_times or any(map(has_time, values))
        self.lacks_zones = self.lacks_zones or any(value.tzinfo is None for value in values)
        if self.parser.is_plain(cells):
            self.has_dates = True
            return
        dates = [cell for cell in cells if not SERIAL.fullmatch(cell)]
        self.has_serials |= len(dates) < len(cells)
        self.has_dates |= bool(dates)
        self.has_short_years |= any(map(SHORT_YEAR.match, dates))


def _narrowed(type_name: TypeName, looks_right: Callable[[str], bool]) -> Trial:
    """A parser may accept more than a person would take for its type at a glance."""
    parser = parser_for(type_name, Notation())

    def read(cell: str) -> Any:
        if not looks_right(cell):
            raise ValueError
        return parser.read(cell)

    return Trial(parser=Parser(read, parser.plain))


class ColumnProfile:
    def __init__(self) -> None:
        self.filled = self.longest = 0
        self.has_lines = False
        self.samples: list[str] = []
        self.marks: Counter[str] = Counter()
        #: None once there are too many.
        self.distinct: Counter[str] | None = Counter()
        self.numbers = {mark: NumberTrial(parser=number_parser(mark)) for mark in ("point", "comma")}
        self.moments = {order: MomentTrial(parser=moment_parser(order)) for order in ("dmy", "mdy")}
        self.others = {
            "boolean": Trial(parser=parser_for("boolean", Notation())),
            "time": Trial(parser=parser_for("time", Notation())),
            "uuid": _narrowed("uuid", lambda cell: "-" in cell),
            "email": _narrowed("email", lambda cell: len(cell) <= (TYPES["email"].default_length or 0)),
            "url": _narrowed("url", lambda cell: len(cell) <= (TYPES["url"].default_length or 0)),
            "json": _narrowed("json", lambda cell: cell.startswith(("[", "{")) and not isinstance(cell, Verbatim)),
        }
        #: By option: a cell that the two ways read differently.
        self.two_way: dict[str, str] = {}

    def add(self, cells: Sequence[str], numbers: Sequence[int]) -> None:
        counts = Counter(cells)
        self.filled += len(cells) - counts.pop("", 0)
        if not counts:
            return
        self.longest = max(self.longest, *map(len, counts))
        self.has_lines = self.has_lines or "\n" in "".join(counts)
        if len(self.samples) < 3:
            self.samples = list(dict.fromkeys([*self.samples, *(cell[:100] for cell in list(counts)[:3])]))[:3]
        if self.distinct is not None:
            self.distinct = self.distinct + counts if len(self.distinct | counts) <= MAX_DISTINCT else None
        for mark in [cell for cell in counts if len(cell) <= 7 and cell.lower() in EMPTY_MARKS]:
            self.marks[mark] += counts.pop(mark)
        if counts:
            self._try(counts, lambda cell: numbers[cells.index(cell)])

    def _try(self, counts: Counter[str], row_of: Callable[[str], int]) -> None:
        for trial in self.others.values():
            trial.run(counts, row_of)
        for option, ways in (("decimal_mark", self.numbers), ("date_order", self.moments)):
            first, second = (trial.run(counts, row_of) for trial in ways.values())
            if first and second and first != second and option not in self.two_way:
                self.two_way[option] = next(cell for cell, a, b in zip(counts, first, second, strict=True) if a != b)
