"""Tries every parser on all the cells of a column, and keeps only a few facts about the outcome."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal, localcontext
from itertools import combinations
from typing import Any, get_args

from dynmodel.schema.notation.columns import EMPTY_MARKS, Parser, moment_parser, number_parser, parser_for
from dynmodel.schema.notation.dates import DASHED, SERIAL, has_short_year, has_time
from dynmodel.schema.notation.formats import DateOrder
from dynmodel.schema.notation.numbers import is_code, unit_of
from dynmodel.schema.types import TYPES, TypeName
from dynmodel.transfer.cells import Verbatim
from dynmodel.transfer.options import Notation

MAX_DISTINCT = 20
EXACT_DIGITS = 15
_PROBE, _MAX_MISFITS = 24, 100
_FRACTION = re.compile(r"\.([0-9]+)")
_NANOSECONDS = re.compile(r":[0-9]{2}[.,][0-9]{7}")
_SHORT_WITH_DASHES = re.compile(r"\d\d?-\d\d?-\d\d?")
_USUAL_YEARS = range(1800, 2200)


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

    @property
    def score(self) -> float:
        """Lower for a better fit."""
        return self.misfits if self.is_running else math.inf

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
    has_long_floats: bool = False
    #: Pairs of how many places a value needs, and with how many it was written.
    paddings: set[tuple[int, int]] = field(default_factory=set)
    code: str | None = None
    units: set[str] = field(default_factory=set)

    @property
    def whole_digits(self) -> int:
        return max(self.largest.adjusted() + 1, 1)

    @property
    def has_uneven_zeros(self) -> bool:
        """Only then can one value be there both as 1.1 and as 1.10."""
        return len(self.paddings) > len({needed for needed, _ in self.paddings})

    def observe(self, cells: list[str], values: list[Any]) -> None:
        if not values:
            return
        self.largest = max(self.largest, max(values), min(values).copy_abs())
        self.places = max(self.places, written_places(values))
        if self.places and not self.has_fractions:
            self.has_fractions = any(value != value.to_integral_value() for value in values)
        if self.whole_digits + self.places > EXACT_DIGITS and not self.exceeds_floats:
            self.exceeds_floats = not all(map(_survives_as_float, values))
        self.has_long_floats = self.whole_digits + self.places > EXACT_DIGITS
        is_plain = self.parser.is_plain(cells)
        fractions = _FRACTION.findall(" ".join(cells if is_plain else map("{:f}".format, values)))
        self.paddings |= {(len(each.rstrip("0")), len(each)) for each in set(fractions)}
        if len(fractions) < len(values):
            self.paddings.add((0, 0))
        if is_plain:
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
    #: Whether some cell may have its year first, and whether some is more than three short numbers with dashes.
    has_dashed: bool = False
    has_full_dates: bool = False
    #: How many more values have a usual year than an odd one, such as that of the part number 1002-10-12.
    usual_years: int = 0

    @property
    def may_be_codes(self) -> bool:
        return not self.has_times and (not self.has_full_dates or self.usual_years < 0)

    def observe(self, cells: list[str], values: list[Any]) -> None:
        self.usual_years += 2 * sum(value.year in _USUAL_YEARS for value in values) - len(values)
        self.has_times = self.has_times or any(map(has_time, values))
        self.lacks_zones = self.lacks_zones or any(value.tzinfo is None for value in values)
        if self.parser.is_plain(cells):
            self.has_dates = self.has_full_dates = True
            return
        dates = [cell for cell in cells if not SERIAL.fullmatch(cell)]
        self.has_serials |= len(dates) < len(cells)
        self.has_dates |= bool(dates)
        self.has_short_years = self.has_short_years or any(map(has_short_year, dates))
        self.has_dashed |= any(map(DASHED.match, dates))
        self.has_full_dates |= not all(map(_SHORT_WITH_DASHES.fullmatch, cells))


@dataclass(kw_only=True)
class TimeTrial(Trial):
    #: Whether some cell says a.m. or p.m.
    has_halves: bool = False
    has_short_hours: bool = False

    def observe(self, cells: list[str], values: list[Any]) -> None:
        self.has_halves |= "m" in "".join(cells).lower()
        self.has_short_hours |= any(cell[1:2] == ":" for cell in cells)


def _narrowed(type_name: TypeName, looks_right: Callable[[str], bool]) -> Trial:
    """A parser may accept more than a person would take for its type at a glance."""
    parser = parser_for(type_name, Notation())

    def read(cell: str) -> Any:
        if not looks_right(cell):
            raise ValueError
        return parser.read(cell)

    return Trial(parser=Parser(read, parser.plain))


class ColumnProfile:
    def __init__(self, latest: date | None = None, max_distinct: int = MAX_DISTINCT) -> None:
        """`latest` is the last day that a year of two digits can mean."""
        self.latest, self._max_distinct = latest, max_distinct
        self.rows = self.filled = self.longest = 0
        self.has_lines = self.has_nanoseconds = False
        #: The first cell that is neither empty nor a mark for that.
        self.example = ""
        self.samples: list[str] = []
        self.marks: Counter[str] = Counter()
        #: None once there are too many.
        self.distinct: Counter[str] | None = Counter()
        self.numbers = {mark: NumberTrial(parser=number_parser(mark)) for mark in ("point", "comma")}
        self.moments = {order: MomentTrial(parser=moment_parser(order, latest)) for order in get_args(DateOrder)}
        self.times = TimeTrial(parser=parser_for("time", Notation()))
        self.others = {
            "boolean": Trial(parser=parser_for("boolean", Notation())),
            "time": self.times,
            "uuid": _narrowed("uuid", lambda cell: "-" in cell),
            "email": _narrowed("email", lambda cell: len(cell) <= (TYPES["email"].default_length or 0)),
            "url": _narrowed("url", lambda cell: len(cell) <= (TYPES["url"].default_length or 0)),
            "json": _narrowed("json", lambda cell: cell.startswith(("[", "{")) and not isinstance(cell, Verbatim)),
        }
        #: By two ways of reading: a cell that they read differently.
        self._disputed: dict[tuple[str, str], str] = {}

    @property
    def words(self) -> set[str] | None:
        """Its values in lower case, if they are few."""
        return {cell.lower() for cell in self.distinct if cell not in self.marks} if self.distinct else None

    def disputed_by(self, ways: Collection[str]) -> str | None:
        """A cell that these decimal marks or date orders do not all read alike."""
        return next((cell for pair, cell in self._disputed.items() if all(way in ways for way in pair)), None)

    def shows_no_new_notation(self, cells: Sequence[str]) -> bool:
        """Whether these further cells can say nothing about the decimal mark or the date order that is still open."""
        if self.distinct is not None:
            return False
        trials = (*self.numbers.values(), *self.moments.values())
        return all(
            parser.is_plain(cells) for parser in {t.parser.plain: t.parser for t in trials if t.is_running}.values()
        )

    def add(self, cells: Sequence[str], numbers: Sequence[int]) -> None:
        counts = Counter(cells)
        self.rows += len(cells)
        self.filled += len(cells) - counts.pop("", 0)
        if not counts:
            return
        self.longest = max(self.longest, *map(len, counts))
        self.has_lines = self.has_lines or "\n" in "".join(counts)
        if len(self.samples) < 3:
            self.samples = list(dict.fromkeys([*self.samples, *(cell[:100] for cell in list(counts)[:3])]))[:3]
        if self.distinct is not None:
            self.distinct = self.distinct + counts if len(self.distinct | counts) <= self._max_distinct else None
        for mark in [cell for cell in counts if len(cell) <= 7 and cell.lower() in EMPTY_MARKS]:
            self.marks[mark] += counts.pop(mark)
        if counts:
            self.example = self.example or next(iter(counts))[:100]
            self._try(counts, lambda cell: numbers[cells.index(cell)])

    def _try(self, counts: Counter[str], row_of: Callable[[str], int]) -> None:
        for trial in self.others.values():
            trial.run(counts, row_of)
        for trials in (self.numbers, self.moments):
            readings = {way: values for way, trial in trials.items() if (values := trial.run(counts, row_of))}
            for pair in combinations(readings, 2):
                first, second = (readings[way] for way in pair)
                if first != second and pair not in self._disputed:
                    self._disputed[pair] = next(c for c, a, b in zip(counts, first, second, strict=True) if a != b)
        if self.times.fits or any(trial.fits for trial in self.moments.values()):
            self.has_nanoseconds |= bool(_NANOSECONDS.search(" ".join(counts)))
