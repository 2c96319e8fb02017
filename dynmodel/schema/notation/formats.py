"""What a reader must know beside a cell's text: how its column is written, and how its file stored it."""

from collections.abc import Mapping
from datetime import date
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Way = TypeVar("Way", bound=str)

WAYS_IN_WORDS = {
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
    "point": "with a decimal point",
    "comma": "with a decimal comma",
}


class Number(str):
    """Stored as a number, so it has a decimal point and no separators."""


class Verbatim(str):
    """Stored as text by a program, so its spaces are meant."""


class Notation(BaseModel):
    """How dates and numbers are written. With None, only values that read the same both ways are accepted."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None

    def completed_by(self, other: "Notation") -> "Notation":
        return Notation(
            date_order=self.date_order or other.date_order, decimal_mark=self.decimal_mark or other.decimal_mark
        )


class ColumnNotation(Notation):
    """With what is known of one column alone."""

    #: The last day that a year of two digits can mean.
    latest: date | None = None
    #: Whether it holds ticks, so that an empty cell means no.
    has_ticks: bool = False
    #: In which a type change reads a time that names no zone, unless that is UTC. The setting may change later.
    zone: str | None = None

    def with_ways(self, ways: Notation) -> "ColumnNotation":
        return self.model_copy(update={"date_order": ways.date_order, "decimal_mark": ways.decimal_mark})


def best_ways(misfits: Mapping[Way, float]) -> tuple[Way, ...]:
    """A column has one format: the way that the fewest of its cells do not fit. Several mean that it does not show."""
    fewest = min(misfits.values())
    return tuple(way for way, count in misfits.items() if count == fewest)
