"""Chooses a column's type from its profile, and says whatever a person might not expect of the choice."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.utils.timezone import get_current_timezone_name

from dynmodel.conf import installation_zone
from dynmodel.schema.names import counted, loose_key, quote, snake_case
from dynmodel.schema.parsing import INTEGER_RANGE
from dynmodel.transfer.inference.profile import EXACT_DIGITS, ColumnProfile, MomentTrial, NumberTrial, Trial
from dynmodel.transfer.options import Notation
from dynmodel.transfer.plan import Question
from dynmodel.transfer.sources.table import Table

KEPT_AS_TEXT = "Kept as text. "

_MAX_PLACES = 8
_MAX_STRING = 255
_CODE_HEADER = re.compile(
    r"(^|_)(zip|zipcode|postcode|postal|plz|phone|telephone|tel|mobile|fax|isbn|iban|ip|version)(_|$)"
)
_DATE_HEADER = re.compile(
    r"(^|_)(date|datum|fecha|datetime|timestamp|dob|birthday|birthdate|deadline)(_|$)|_(at|on)$"
    r"|^(born|due|since|day|created|updated|modified|joined|hired|placed|ordered|shipped|opened|closed|started)$"
)
_FLAG_HEADER = re.compile(r"^(is|has|can)_|(^|_)(active|enabled|disabled|deleted|flag|discontinued)$")
_NAME_HEADER = re.compile(r"(^|_)(name|title|surname|description|notes?|comments?|address|street|city)$")
_KINDS = {"boolean": "yes or no", "time": "times", "uuid": "UUIDs", "email": "email addresses", "url": "URLs"}
_ORDERS = {"dmy": "day first", "mdy": "month first"}


@dataclass
class Reading:
    #: Keys of an attribute, `type` among them.
    keys: dict[str, Any]
    notation: Notation
    #: The part of the notation that the values themselves show.
    shown: Notation
    notes: list[str] = field(default_factory=list)
    question: Question | None = None
    #: For a text with so few values that it could be an enum: the spellings of each, the commonest first.
    choices: list[list[str]] = field(default_factory=list)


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
    return [_Chooser(table, at, profile, known).choose() for at, profile in enumerate(profiles)]


def _best_way(trials: Mapping[Any, Trial]) -> Any:
    """The way that more cells fit, if they tell the two apart."""
    first, second = ((not trial.is_running, trial.misfits * trial.is_running) for trial in trials.values())
    return None if first == second else list(trials)[first > second]


class _Chooser:
    def __init__(self, table: Table, position: int, profile: ColumnProfile, given: Notation) -> None:
        self.table, self.profile, self.header = table, profile, table.headers[position]
        self.declared = table.declaration.columns[position] if table.declaration else None
        self.words, self.count = snake_case(self.header[:200]), profile.filled - profile.marks.total()
        self.shown = Notation(date_order=_best_way(profile.moments), decimal_mark=_best_way(profile.numbers))
        self.notation = self.shown.completed_by(given)
        if self.notation.decimal_mark is None and "." in profile.two_way.get("decimal_mark", ""):
            self.notation = self.notation.completed_by(Notation(decimal_mark=table.likely_mark))
        self.number: NumberTrial = profile.numbers[self.notation.decimal_mark or "point"]
        self.moment: MomentTrial = profile.moments[self.notation.date_order or "dmy"]
        self.notes: list[str] = []
        self.question: Question | None = None

    def choose(self) -> Reading:
        kind = self.declared.keys.get("type") if self.declared else None
        keys = self._as_declared() if kind else None
        if kind and keys is None:
            self.notes.append(f"Its values do not all fit the {kind} type that it is declared with.")
        keys = keys or (self._inferred() if self.count else None)
        if keys is None:
            keys = self._text()
            self._explain_text()
        elif self.profile.marks and keys["type"] not in ("string", "text", "json"):
            spellings = ", ".join(map(quote, sorted(self.profile.marks)))
            self.notes.append(f"{spellings} is read as empty, in {counted(self.profile.marks.total(), 'row')}.")
        zone = installation_zone().key
        if keys["type"] == "datetime" and self.moment.lacks_zones and {zone, get_current_timezone_name()} != {"UTC"}:
            self.notes.append(f"A time with no zone is read as the time in {zone}.")
        return Reading(keys, self.notation, self.shown, self.notes, self.question, self._choices(keys))

    def _as_declared(self) -> dict[str, Any] | None:
        """SQLite does not hold values to their column's type, so the declared one stands only if they all fit it."""
        assert self.declared is not None
        keys, number = self.declared.keys, self.number
        kind = keys["type"]
        if not self.profile.filled:
            return dict(keys)
        if kind in ("string", "text"):
            is_date = self.moment.fits and self.moment.has_dates and not self.moment.has_serials
            if kind == "text" and is_date and not self.profile.marks and "date_order" not in self.profile.two_way:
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
        if self.moment.fits and (self.moment.has_dates or _DATE_HEADER.search(self.words)):
            return self._moment()
        if self.number.fits:
            return self._number()
        return next(({"type": kind} for kind, trial in others.items() if trial.fits and kind != "boolean"), None)

    def _is_flag(self) -> bool:
        """Not 0 and 1 that may be counts, nor a lone letter that may be a code."""
        values = {cell.lower() for cell in self.profile.distinct or ("yes",) if cell not in self.profile.marks}
        if values <= {"0", "1"}:
            return bool(_FLAG_HEADER.search(self.words))
        return max(map(len, values)) > 1 or values in ({"y", "n"}, {"t", "f"})

    def _moment(self) -> dict[str, Any]:
        example, order = self.profile.two_way.get("date_order"), self.notation.date_order
        if example and order is None:
            self._ask("date_order", ("dmy", "mdy"), example, "may have its day or its month first")
        elif example or _best_way(self.profile.moments):
            self.notes.append(f"Dates are read {_ORDERS[str(order)]}.")
        if self.moment.has_serials:
            self.notes.append("Numbers are read as Excel's serial dates.")
        if self.moment.has_short_years:
            self.notes.append("Years of two digits are read as 1969 to 2068.")
        return {"type": "datetime" if self.moment.has_times else "date"}

    def _number(self) -> dict[str, Any] | None:
        number, units = self.number, sorted(self.number.units - {""})
        if number.code:
            self.notes.append(f"{KEPT_AS_TEXT}As a number, {quote(number.code)} would not stay the same.")
        elif len(units) > 1 or number.units == {"%", ""}:
            self.notes.append(f"{KEPT_AS_TEXT}Its numbers do not all have the same unit ({', '.join(units)}).")
        elif not _CODE_HEADER.search(self.words) and (keys := self._number_keys(bool(units) and units != ["%"])):
            self.notes += [f"The sign {unit} is dropped, and the numbers stay as they are written." for unit in units]
            if example := self.profile.two_way.get("decimal_mark"):
                if self.notation.decimal_mark is None:
                    self._ask("decimal_mark", ("point", "comma"), example, "may have decimal places or thousands")
                elif "," in example or self.notation.decimal_mark == "comma" or units or example.endswith("00"):
                    self.notes.append(f"{quote(example)} is read as {number.parser.read(example)}.")
            return keys
        return None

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

    def _ask(self, option: Any, choices: tuple[str, str], example: str, doubt: str) -> None:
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
        trials = {"numbers": self.number, **{name: self.profile.others[kind] for kind, name in _KINDS.items()}}
        trials |= {"dates of one order": self.moment} if self.moment.has_dates else {}
        kind, trial = min(trials.items(), key=lambda pair: (not pair[1].is_running, pair[1].misfits))
        if trial.is_running and 0 < 2 * trial.misfits <= self.count and KEPT_AS_TEXT not in "".join(self.notes):
            row, cell = trial.first_misfit
            self.notes.append(
                f"{KEPT_AS_TEXT}Its values are {kind}, except {trial.misfits:,}, such as {quote(cell)} in row {row}."
            )

    def _choices(self, keys: dict[str, Any]) -> list[list[str]]:
        is_short = keys["type"] == "string" and self.profile.longest <= 40 and not _NAME_HEADER.search(self.words)
        if not is_short or self.declared or self.notes or not self.profile.distinct:
            return []
        spellings: dict[str, list[str]] = {}
        for text, _ in self.profile.distinct.most_common():
            spellings.setdefault(loose_key(unicodedata.normalize("NFKC", text)).rstrip("."), []).append(text)
        repeats = len(spellings) > 1 and self.profile.filled >= max(3 * len(spellings), 10)
        # In a short code, such as mW and MW, the case may be the meaning.
        are_words = all(
            any(map(str.isalpha, key)) and key.isprintable() and (len(key) > 2 or len(texts) == 1)
            for key, texts in spellings.items()
        )
        return sorted(spellings.values()) if repeats and are_words else []
