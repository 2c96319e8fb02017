"""Why a column stays text although a type fits all its cells.

A guess must be reversible or asked. So a type is only offered if it would make one value of two different cells, or if
the cells may well be something else and the header does not settle that.
"""

from collections.abc import Callable
from dataclasses import dataclass

from dynmodel.schema.names import quote
from dynmodel.schema.notation import headers
from dynmodel.schema.notation.booleans import TICKS, show_yes_and_no
from dynmodel.schema.notation.columns import Parser, parser_for
from dynmodel.schema.notation.formats import ColumnNotation
from dynmodel.schema.types import TypeName
from dynmodel.transfer.inference.merges import find_merged, part_of_second, written_digits
from dynmodel.transfer.inference.profile import ColumnProfile, MomentTrial, NumberTrial
from dynmodel.transfer.sources.table import Table


@dataclass(frozen=True, kw_only=True)
class Evidence:
    table: Table
    position: int
    #: The header, in snake case.
    words: str
    profile: ColumnProfile
    notation: ColumnNotation
    number: NumberTrial
    moment: MomentTrial
    #: Whether a date order was given that can only be meant for this column, or for those like it.
    is_told: bool

    def doubt_about(self, kind: TypeName) -> str | None:
        """A sentence, or None if the type is safe to choose."""
        match kind:
            case "boolean":
                return self._about_booleans()
            case "integer" | "decimal" | "float":
                return self._about_numbers(kind)
            case "date" | "datetime":
                return self._about_dates() or self._merged_times(self.moment.parser)
            case "time":
                return self._about_times() or self._merged_times(self.profile.times.parser)
        return None

    @property
    def _example(self) -> str:
        return quote(self.profile.example)

    def _about_booleans(self) -> str | None:
        has_blanks = self.notation.has_ticks and self.profile.filled < self.profile.rows
        if has_blanks or headers.FLAG.search(self.words) or show_yes_and_no(self.profile.words or TICKS):
            return None
        return f"{self._example} need not mean yes or no, since no cell has its opposite."

    def _about_numbers(self, kind: TypeName) -> str | None:
        number = self.number
        if headers.CODE.search(self.words) or (number.places and headers.OUTLINE.search(self.words)):
            return f"Under this header, {self._example} is more likely a code than a number."
        # In an amount, 1.5 and 1.50 are one value.
        is_amount = number.units != {""} or headers.AMOUNT.search(self.words)
        may_merge = number.has_uneven_zeros or (kind == "float" and number.has_long_floats)
        return self._merged(parser_for(kind, self._settled), written_digits) if may_merge and not is_amount else None

    @property
    def _settled(self) -> ColumnNotation:
        """An open question must not hide two cells that merge whatever its answer is."""
        return self.notation.model_copy(update={"decimal_mark": self.notation.decimal_mark or "point"})

    def _about_dates(self) -> str | None:
        if self.moment.may_be_codes and not (self.is_told or headers.DATE.search(self.words)):
            return f"{self._example} may be a date or a code."
        return None

    def _about_times(self) -> str | None:
        times = self.profile.times
        is_named = headers.TIME_OF_DAY.search(self.words)
        if not times.has_halves and (headers.DURATION.search(self.words) or (times.has_short_hours and not is_named)):
            return f"{self._example} may be a time of day or a duration."
        return None

    def _merged_times(self, parser: Parser) -> str | None:
        return self._merged(parser, part_of_second) if self.profile.has_nanoseconds else None

    def _merged(self, parser: Parser, content: Callable[[str], str]) -> str | None:
        cells = find_merged(self.table, self.position, parser, content)
        return cells and f"{quote(cells[0])} and {quote(cells[1])} would become one value."
