"""Says in which format a type change reads the texts of a column, and asks where several fit."""

from collections.abc import Iterator
from typing import Any

from dynmodel.review.samples import MAX_SAMPLES, Tally, shown
from dynmodel.schema import Entity, Finding, Severity
from dynmodel.schema.conversions import Shape, convert, is_api_spelling
from dynmodel.schema.names import counted
from dynmodel.schema.notation.dates import has_short_year
from dynmodel.schema.notation.formats import WAYS_IN_WORDS
from dynmodel.schema.notation.numbers import unit_of
from dynmodel.schema.notation.stored_texts import format_option
from dynmodel.storage.migration.cells import Cell, Outcome
from dynmodel.storage.migration.planning import AttributeMigration

UNITS_DIFFER = "UNITS_DIFFER"

_TEXT = Shape(type="text")


class FormatCheck:
    """Is shown the cells of one attribute."""

    def __init__(self, change: AttributeMigration, units: dict[str, Cell]) -> None:
        self._change, self._shape = change, change.after.column.shape
        self._option = format_option(self._shape.definition) if change.fresh else None
        self._ways = {way: change.notation.model_copy(update={str(self._option): way}) for way in change.open_ways}
        self._read, self._open = Tally(), Tally()
        #: The first cell with each currency or percent sign.
        self._units = units
        self._has_short_years = False

    def add(self, cell: Cell) -> None:
        text = cell.source
        if not (self._option and text and cell.source_shape.definition.is_text) or cell.outcome is Outcome.RETURNED:
            return
        is_plain = is_api_spelling(text, self._shape, self._change.notation)
        if self._ways and (not is_plain or "." in text) and self._depends_on_format(cell):
            self._open.add(cell)
        elif not is_plain and cell.value is not None and cell.outcome is not Outcome.LOST:
            self._read.add(cell)
            if self._option == "date_order":
                self._has_short_years = self._has_short_years or has_short_year(text)
            elif unit := unit_of(text):
                self._units.setdefault(unit, cell)

    def _depends_on_format(self, cell: Cell) -> bool:
        readings = set(self._readings(cell.source).values())
        return len(readings) > 1 or (cell.outcome is Outcome.LOST and readings != {None})

    def _readings(self, text: str) -> dict[str, Any]:
        return {way: convert(text, _TEXT, self._shape, notation=each)[0] for way, each in self._ways.items()}

    def findings(self, entity: Entity) -> Iterator[Finding]:
        attribute = self._change.rules.attribute
        subject, title = [entity, attribute], f"{entity.name}.{attribute.name}"
        if self._open.rows:
            fate = (
                "a point counts as the decimal mark, and the other values"
                if self._option == "decimal_mark"
                else "those values"
            )
            message = (
                f"{title} can be read {' or '.join(WAYS_IN_WORDS[way] for way in self._ways)} in "
                f"{counted(self._open.rows, 'record')}. Set its `{self._option}` to {' or '.join(self._ways)}. "
                f"Until then {fate} do not convert."
            )
            samples = tuple(self._sample(cell) | self._alternatives(cell) for cell in self._open.samples)
            details = {"rows": self._open.rows, "samples": samples, "choices": {self._option: tuple(self._ways)}}
            yield Finding.about(subject, "FORMAT_UNCLEAR", message, severity=Severity.CONFIRM, **details)
        if len(self._units) > 1:
            message = f"{title} has numbers with different currency or percent signs, and all of those are dropped."
            samples = tuple(map(self._sample, self._units.values()))[:MAX_SAMPLES]
            details = {"rows": self._read.rows, "samples": samples}
            yield Finding.about(subject, UNITS_DIFFER, message, severity=Severity.CONFIRM, **details)
        if self._read.rows:
            details = {"rows": self._read.rows, "samples": tuple(map(self._sample, self._read.samples))}
            yield Finding.about(subject, "FORMAT_CHOSEN", self._describe(title), severity=Severity.ADVICE, **details)

    def _describe(self, title: str) -> str:
        notation, option = self._change.notation, str(self._option)
        way = getattr(notation, option)
        sentences = [f"{title} is read {WAYS_IN_WORDS.get(way, 'as written')} in {counted(self._read.rows, 'record')}."]
        if self._units:
            sentences.append("Currency and percent signs are dropped.")
        if self._has_short_years:
            sentences.append(f"Years of two digits are within the hundred years up to {notation.latest}.")
        if notation.zone:
            sentences.append(f"A time with no zone is read as the time in {notation.zone}.")
        if way and not getattr(self._change.rules.attribute, option):
            sentences.append(f"Set its `{option}` to read it another way.")
        return " ".join(sentences)

    def _sample(self, cell: Cell) -> dict[str, Any]:
        value, becomes = shown(cell.source, cell.source_shape), shown(cell.value, self._shape)
        return {"id": cell.id, "value": value, "becomes": becomes}

    def _alternatives(self, cell: Cell) -> dict[str, Any]:
        return {way: shown(value, self._shape) for way, value in self._readings(cell.source).items()}
