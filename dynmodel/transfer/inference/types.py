"""Chooses a column's type from its profile, and says whatever a person might not expect of the choice."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from django.utils.timezone import get_current_timezone_name

from dynmodel.conf import installation_zone
from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import counted, quote, snake_case
from dynmodel.schema.notation import headers
from dynmodel.schema.notation.booleans import TICKS
from dynmodel.schema.notation.dates import unsure_zone
from dynmodel.schema.notation.formats import WAYS_IN_WORDS, ColumnNotation, DateOrder, DecimalMark, Way, best_ways
from dynmodel.schema.parsing import INTEGER_RANGE
from dynmodel.schema.types import TYPES, TypeName
from dynmodel.schema.validation import MAX_ENUM_VALUES
from dynmodel.transfer.inference.doubts import Evidence
from dynmodel.transfer.inference.profile import (
    EXACT_DIGITS,
    ColumnProfile,
    MomentTrial,
    NumberTrial,
    Trial,
)
from dynmodel.transfer.options import Notation
from dynmodel.transfer.plan import Question
from dynmodel.transfer.sources.table import Table

READ_AS_EMPTY = "is read as empty"
KEPT_AS_TEXT = "Kept as text. "
OFFER = " To convert it all the same, choose the type "

_MAX_PLACES = 8
_MAX_STRING = 255
_KINDS = {"boolean": "yes or no", "time": "times", "uuid": "UUIDs", "email": "email addresses", "url": "URLs"}


@dataclass
class Reading:
    #: Keys of an attribute, `type` among them.
    keys: dict[str, Any]
    notation: ColumnNotation
    #: The part of the notation that the values themselves show.
    shown: Notation
    notes: list[str] = field(default_factory=list)
    question: Question | None = None
    #: For a text with so few values that it could be an enum: the spellings of each, the commonest first.
    choices: list[list[str]] = field(default_factory=list)
    #: The first cell that does not fit the type which the user has chosen.
    misfit: str = ""
    #: Those that the values allow.
    date_orders: tuple[DateOrder, ...] = get_args(DateOrder)
    #: For a text: the type that all its cells fit, and what would have to be asked before they are read so.
    offered: TypeName | None = None
    offered_question: Question | None = None


def read_columns(table: Table, profiles: list[ColumnProfile], given: Notation) -> list[Reading]:
    # One file has one decimal mark, so a column that shows it speaks for the others.
    shown: set[Any] = {
        way
        for each in profiles
        for way, trial in each.numbers.items()
        if trial.fits and not trial.code and trial.places and not all(other.fits for other in each.numbers.values())
    }
    mark = shown.pop() if len(shown) == 1 else table.implied_mark
    known = given.completed_by(Notation(decimal_mark=mark))
    is_told = given.date_order is not None and not any(map(_is_clearly_dated, profiles))
    return [_Chooser(table, at, profile, known).choose(is_told) for at, profile in enumerate(profiles)]


def _scores(trials: Mapping[Any, Trial], ways: Iterable[Way]) -> dict[Way, float]:
    return {way: trials[way].score for way in ways}


def _is_clearly_dated(profile: ColumnProfile) -> bool:
    """Whether it holds dates for sure, which depend on the order."""
    is_dated = any(trial.fits and not trial.may_be_codes for trial in profile.moments.values())
    return is_dated and profile.disputed_by(("dmy", "mdy")) is not None


class _Chooser:
    def __init__(self, table: Table, position: int, profile: ColumnProfile, given: Notation) -> None:
        self.table, self.position, self.profile, self.header = table, position, profile, table.headers[position]
        self.declared = table.declaration.columns[position] if table.declaration else None
        self.words, self.count = snake_case(self.header[:200]), profile.filled - profile.marks.total()
        marks, order = best_ways(_scores(profile.numbers, get_args(DecimalMark))), self._date_order(given.date_order)
        self.shown = Notation(
            date_order=order if len(self.allowed_orders) == 1 else None,
            decimal_mark=marks[0] if len(marks) == 1 else None,
        )
        self.disputed_number = profile.disputed_by(get_args(DecimalMark))
        likely_mark = table.likely_mark if "." in (self.disputed_number or "") else None
        self.notation = ColumnNotation(
            date_order=order,
            decimal_mark=self.shown.decimal_mark or given.decimal_mark or likely_mark,
            latest=profile.latest,
            has_ticks=bool(profile.words and profile.words <= TICKS),
        )
        self.number: NumberTrial = profile.numbers[self.notation.decimal_mark or "point"]
        self.moment: MomentTrial = profile.moments[self.notation.date_order or self.orders[0]]
        self.notes: list[str] = []
        self.chosen, self.misfit = table.types.get(position), ""
        self.question: Question | None = None
        self.offered: TypeName | None = None
        self.offered_question: Question | None = None

    def _date_order(self, given: DateOrder | None) -> DateOrder | None:
        """It also finds the orders to reckon with, the best fitting of those, and all that an answer may name."""
        scores = _scores(self.profile.moments, get_args(DateOrder))
        # Nearly every date with a short year also fits year first, which is rare unless it has dashes.
        is_likely = given == "ymd" or any(trial.has_dashed for trial in self.profile.moments.values())
        self.likely_orders: list[DateOrder] = [order for order in scores if is_likely or order != "ymd"]
        self.orders = best_ways({order: scores[order] for order in self.likely_orders})
        self.allowed_orders = tuple(order for order in scores if scores[order] <= scores[self.orders[0]])
        if given in self.orders:
            return given
        is_open = self.profile.disputed_by(self.orders) or len(self.orders) == len(self.likely_orders)
        return None if is_open else self.orders[0]

    def _guessed(self, is_told: bool) -> dict[str, Any] | None:
        kind = self.declared.keys.get("type") if self.declared else None
        keys = self._as_declared() if kind else None
        if kind and keys is None:
            self.notes.append(f"Its values do not all fit the {kind} type that it is declared with.")
        return keys or (self._unless_doubtful(self._inferred(), is_told) if self.count else None)

    def choose(self, is_told: bool) -> Reading:
        keys = self._as_chosen(self.chosen) if self.chosen else self._guessed(is_told)
        if keys is None:
            keys = self._text()
            self._explain_text()
        elif self.profile.marks and keys["type"] not in ("string", "text", "json"):
            spellings = ", ".join(map(quote, sorted(self.profile.marks)))
            self.notes.append(f"{spellings} {READ_AS_EMPTY}, in {counted(self.profile.marks.total(), 'row')}.")
        if keys["type"] == "boolean" and self.notation.has_ticks:
            self.notes.append("An empty cell is read as no.")
        zone = installation_zone().key
        if keys["type"] == "datetime" and self.moment.lacks_zones and {zone, get_current_timezone_name()} != {"UTC"}:
            self.notes.append(f"A time with no zone is read as the time in {zone}.")
        return Reading(
            keys,
            self.notation,
            self.shown,
            self.notes,
            self.question,
            self._choices(keys),
            date_orders=self.allowed_orders,
            offered=self.offered,
            misfit=self.misfit,
            offered_question=self.offered_question,
        )

    def _unless_doubtful(self, keys: dict[str, Any] | None, is_told: bool) -> dict[str, Any] | None:
        evidence = Evidence(
            table=self.table,
            position=self.position,
            words=self.words,
            profile=self.profile,
            notation=self.notation,
            number=self.number,
            moment=self.moment,
            is_told=is_told,
        )
        if keys is None or (doubt := evidence.doubt_about(keys["type"])) is None:
            return keys
        self.offered, self.offered_question, self.question = keys["type"], self.question, None
        self.notes = [f"{KEPT_AS_TEXT}{doubt}{OFFER}{quote(str(TYPES[keys['type']].label))}."]
        return None

    def _as_chosen(self, kind: TypeName) -> dict[str, Any]:
        """The user's choice stands, and a cell that does not fit it makes a bad row."""
        keys: dict[str, Any] = self._text() if kind in ("string", "enum") else {"type": kind}
        trial: Trial | None = self.profile.others.get(kind) if kind in ("boolean", "time") else None
        if kind in ("date", "datetime"):
            trial = self.moment
            self._moment()
        elif kind in ("integer", "decimal", "float"):
            trial = self.number
            self._explain_numbers()
            if kind == "decimal" and self.number.places > 2:
                keys["places"] = min(self.number.places, _MAX_PLACES)
        elif kind == "enum" and not self.profile.distinct:
            problem = f"{quote(self.header)} needs 1 to {MAX_ENUM_VALUES:,} different values to be imported as a list."
            raise InvalidArgumentError.for_fields({"types": [problem]})
        if trial and trial.misfits:
            row, self.misfit = trial.first_misfit
            self.notes.append(f"Some cells do not fit the type, such as {quote(self.misfit)} in row {row}.")
        return keys

    def _as_declared(self) -> dict[str, Any] | None:
        """SQLite does not hold values to their column's type, so the declared one stands only if they all fit it."""
        assert self.declared is not None
        keys, number = self.declared.keys, self.number
        kind = keys["type"]
        if not self.profile.filled:
            return dict(keys)
        if kind in ("string", "text"):
            is_date = self.moment.fits and self.moment.has_dates and not self.moment.has_serials
            is_sure = not (self.moment.may_be_codes or self.profile.disputed_by(self.likely_orders))
            if kind == "text" and is_date and is_sure and not self.profile.marks:
                return self._moment()
            return dict(keys) if self.profile.longest <= keys.get("length", 0) else self._text()
        if kind in ("date", "datetime"):
            fits = self.moment.fits and not self.moment.has_serials and (found := self._moment())
            return {"type": "datetime"} if fits and kind == "datetime" else found if fits else None
        if kind == "decimal" and "digits" in keys and number.fits and number.places <= keys["places"]:
            fits_digits = number.whole_digits <= keys["digits"] - keys["places"] or number.largest < 1
            return dict(keys) if fits_digits and number.whole_digits + number.places <= EXACT_DIGITS else None
        if kind == "float" and number.fits and not number.exceeds_floats and number.units == {""}:
            return dict(keys)
        if kind == "integer" and number.fits and not number.places and int(number.largest) in INTEGER_RANGE:
            return dict(keys)
        return dict(keys) if kind in self.profile.others and self.profile.others[kind].fits else None

    def _inferred(self) -> dict[str, Any] | None:
        others = self.profile.others
        if others["boolean"].fits and self._is_flag():
            return {"type": "boolean"}
        if self.moment.fits and (self.moment.has_dates or headers.DATE.search(self.words)):
            return self._moment()
        if self.number.fits:
            return self._number()
        return next(({"type": kind} for kind, trial in others.items() if trial.fits and kind != "boolean"), None)

    def _is_flag(self) -> bool:
        """Not 0 and 1 that may be counts, nor a lone letter that may be a code."""
        values = self.profile.words or {"yes"}
        if values <= {"0", "1"}:
            return bool(headers.FLAG.search(self.words))
        return max(map(len, values)) > 1 or values in ({"y", "n"}, {"t", "f"}) or not "".join(values).isalnum()

    def _moment(self) -> dict[str, Any]:
        example, order = self.profile.disputed_by(self.orders), self.notation.date_order
        if example and order is None:
            parts = " or its ".join(WAYS_IN_WORDS[each].removesuffix(" first") for each in self.orders)
            self._ask("date_order", self.orders, example, f"may have its {parts} first")
        elif order and (example or len(self.orders) < len(self.likely_orders)):
            self.notes.append(f"Dates are read {WAYS_IN_WORDS[order]}.")
        if self.moment.has_serials:
            self.notes.append("Numbers are read as Excel's serial dates.")
        if self.moment.has_short_years and (latest := self.notation.latest):
            self.notes.append(f"Years of two digits are read as within the hundred years up to {latest}.")
        return {"type": "datetime" if self.moment.has_times else "date"}

    def _number(self) -> dict[str, Any] | None:
        number, units = self.number, sorted(self.number.units - {""})
        if number.code:
            self.notes.append(f"{KEPT_AS_TEXT}As a number, {quote(number.code)} would not stay the same.")
        elif len(units) > 1 or number.units == {"%", ""}:
            self.notes.append(f"{KEPT_AS_TEXT}Its numbers do not all have the same unit ({', '.join(units)}).")
        elif keys := self._number_keys(bool(units) and units != ["%"]):
            self._explain_numbers()
            return keys
        return None

    def _explain_numbers(self) -> None:
        number, units = self.number, sorted(self.number.units - {""})
        self.notes += [f"The sign {unit} is dropped, and the numbers stay as they are written." for unit in units]
        if example := self.disputed_number:
            if self.notation.decimal_mark is None:
                self._ask("decimal_mark", ("point", "comma"), example, "may have decimal places or thousands")
            elif "," in example or self.notation.decimal_mark == "comma" or units or example.endswith("00"):
                self.notes.append(f"{quote(example)} is read as {number.parser.read(example)}.")

    def _number_keys(self, is_money: bool) -> dict[str, Any] | None:
        number = self.number
        if not (number.has_fractions or number.places > 1 or is_money) and int(number.largest) in INTEGER_RANGE:
            return {"type": "integer"}
        places = max(number.places, 2)
        if places <= _MAX_PLACES and number.whole_digits + places <= EXACT_DIGITS:
            return {"type": "decimal", **({"places": places} if places > 2 else {})}
        if not number.exceeds_floats:
            return {"type": "float"}
        self.notes.append(f"{KEPT_AS_TEXT}It has more digits than a float holds.")
        return None

    def _ask(self, option: Any, choices: tuple[str, ...], example: str, doubt: str) -> None:
        message = f"In {self.table.title}, {quote(example)} under {quote(self.header)} {doubt}."
        self.question = Question(
            option=option,
            choices=choices,
            source=self.table.title,
            column=self.header,
            example=example,
            message=message,
        )

    def _text(self) -> dict[str, Any]:
        return {"type": "text" if self.profile.longest > _MAX_STRING or self.profile.has_lines else "string"}

    def _explain_text(self) -> None:
        """A few slips turn a column into text. That loses nothing, but it should not go unnoticed."""
        if problem := unsure_zone(self.moment.first_misfit[1] or self.profile.example):
            self.notes.append(f"{KEPT_AS_TEXT}{problem}")
        trials = {"numbers": self.number, **{name: self.profile.others[kind] for kind, name in _KINDS.items()}}
        trials |= {"dates of one order": self.moment} if self.moment.has_dates else {}
        kind, trial = min(trials.items(), key=lambda pair: (not pair[1].is_running, pair[1].misfits))
        if trial.is_running and 0 < 2 * trial.misfits <= self.count and KEPT_AS_TEXT not in "".join(self.notes):
            row, cell = trial.first_misfit
            self.notes.append(
                f"{KEPT_AS_TEXT}Its values are {kind}, except {trial.misfits:,}, such as {quote(cell)} in row {row}."
            )

    def _choices(self, keys: dict[str, Any]) -> list[list[str]]:
        if self.chosen:
            return [[text] for text in sorted(self.profile.distinct or ())] if self.chosen == "enum" else []
        is_short = keys["type"] == "string" and self.profile.longest <= 40 and not headers.NAME.search(self.words)
        if not is_short or self.declared or self.notes or not self.profile.distinct:
            return []
        spellings: dict[str, list[str]] = {}
        for text, _ in self.profile.distinct.most_common():
            words = unicodedata.normalize("NFC", text).lower().replace("_", " ").removesuffix(".").split()
            spellings.setdefault(" ".join(words), []).append(text)
        repeats = len(spellings) > 1 and self.profile.filled >= max(3 * len(spellings), 10)
        # In a short code, such as mW and MW, the case may be the meaning.
        are_words = all(
            any(map(str.isalpha, key)) and key.isprintable() and (len(key) > 2 or len(texts) == 1)
            for key, texts in spellings.items()
        )
        return sorted(spellings.values()) if repeats and are_words else []
