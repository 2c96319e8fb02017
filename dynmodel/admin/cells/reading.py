"""From the texts in a column's cells to values, with the import's readers. A text with two meanings is refused."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Any, get_args

from django.utils.formats import date_format
from django.utils.timezone import get_current_timezone
from django.utils.translation import gettext as _

from dynmodel.admin.cells.describing import decimal_mark
from dynmodel.admin.cells.link_names import LinkReader
from dynmodel.admin.cells.requests import Edit
from dynmodel.admin.values import format_value
from dynmodel.records.access import Access
from dynmodel.schema.clock import from_wall_time
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.notation.columns import parser_for
from dynmodel.schema.notation.dates import has_time, read_moment, usual_orders
from dynmodel.schema.notation.headers import latest_day
from dynmodel.schema.notation.numbers import read_number
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.storage.text.matching import fold
from dynmodel.transfer.options import DecimalMark, Notation

#: Gives the value of one cell, or raises ValueError.
CellReader = Callable[[Edit], Any]
#: Gives what a text means in each way that it fits.
Readings = Callable[[str], dict[str, Any]]


def column_reader(access: Access, field: AttributeField, edits: Sequence[Edit]) -> CellReader:
    """For these cells. As in an import, those that can be read in only one way show how to read the others."""
    notation = field.attribute.definition.import_format.notation
    read: CellReader
    if field.attribute.to:
        read = LinkReader(access, field, edits).read
    elif field.attribute.type == "enum":
        read = partial(_read_choice, field)
    elif notation == "number":
        marks = _ways_shown(read_number, get_args(DecimalMark), [_without_unit(field, each) for each in edits])
        read = partial(_read_number, field, marks)
    elif notation in ("day", "moment"):
        texts, in_order = [each.text for each in edits], partial(read_moment, latest=latest_day(field.attribute.name))
        orders = _ways_shown(in_order, usual_orders(texts), texts)
        read = partial(_read_day if notation == "day" else _read_moment, partial(_readings, in_order, orders))
    else:
        read = partial(_read_plainly, field)

    def read_cell(edit: Edit) -> Any:
        try:
            return read(edit) if edit.keys or edit.text.strip() else None
        except ArithmeticError:
            raise ValueError(_("This is out of range.")) from None

    return read_cell


def _readings(read: Callable[[str, Any], Any], ways: Sequence[str], text: str) -> dict[str, Any]:
    found = {}
    for way in ways:
        with suppress(ValueError):
            found[way] = read(text, way)
    return found


def _ways_shown(read: Callable[[str, Any], Any], ways: Sequence[str], texts: Sequence[str]) -> Sequence[str]:
    """The one way that the texts show, or else all."""
    shown = {next(iter(found)) for text in set(texts) if len(found := _readings(read, ways, text)) == 1}
    return list(shown) if len(shown) == 1 else ways


def _without_unit(field: AttributeField, edit: Edit) -> str:
    return edit.text.strip().removesuffix(field.attribute.unit or "").strip()


def _read_number(field: AttributeField, marks: Sequence[str], edit: Edit) -> Any:
    text, mark = _without_unit(field, edit), decimal_mark()
    if not edit.pasted and mark in text and text.replace(mark, "", 1).removeprefix("-").isdecimal():
        # That is how the editor itself shows a number.
        marks = ["point" if mark == "." else "comma"]
    numbers: list[Decimal] = sorted(set(_readings(read_number, marks, text).values()), key=abs)
    if not numbers:
        raise ValueError(_("Expected a number, such as 1234%(mark)s5.") % {"mark": mark})
    if len(numbers) > 1:
        part, whole = (f"{each:f}".replace(".", mark) for each in numbers)
        raise ValueError(
            _("This could be %(one)s or %(other)s. Type the one you mean.") % {"one": whole, "other": part}
        )
    return field.attribute.definition.parse(numbers[0])


def _read_wall_time(readings: Readings, edit: Edit) -> datetime:
    moments: list[datetime] = sorted(set(readings(edit.text).values()))
    if not moments:
        raise ValueError(_("Expected a date, such as 2031-01-30 or 30 Jan 2031."))
    if len(moments) > 1:
        one, other = (each.date() for each in (moments[0], moments[-1]))
        words = {"one": date_format(one), "other": date_format(other), "first": one, "second": other}
        raise ValueError(_("This could be %(one)s or %(other)s. Write it as %(first)s or %(second)s.") % words)
    return moments[0]


def _read_day(readings: Readings, edit: Edit) -> Any:
    moment = _read_wall_time(readings, edit)
    if has_time(moment.replace(tzinfo=None)):
        raise ValueError(_("Expected a date with no time of day."))
    return moment.date()


def _read_moment(readings: Readings, edit: Edit) -> datetime:
    moment = _read_wall_time(readings, edit)
    return moment.astimezone(UTC) if moment.tzinfo else from_wall_time(moment, get_current_timezone())


def _read_choice(field: AttributeField, edit: Edit) -> str:
    """By the label on the screen, or else by the value's name."""
    choices, text = field.rules.choices, edit.text.strip()
    labels = {each.name: format_value(field, each.name) for each in choices}
    found = (
        [each.name for each in choices if [each.uid] == edit.keys]
        or [name for name, label in labels.items() if label == text]
        or [name for name, label in labels.items() if fold(label) == fold(text)]
        or [name for name in labels if fold(name) == fold(text)]
    )
    if len(found) > 1:
        raise ValueError(_("Several choices are called %s. Pick one from the list.") % quote(text))
    if not found:
        raise ValueError(_("%s is not one of the choices.") % quote(text) + suggest(text, labels.values()))
    return found[0]


def _read_plainly(field: AttributeField, edit: Edit) -> Any:
    kind = field.attribute.type
    if kind == "boolean":
        for value in (True, False):
            if fold(format_value(field, value)) == fold(edit.text.strip()):
                return value
    text = edit.text.replace("\r\n", "\n")
    if kind == "string" and "\n" in text.strip():
        raise ValueError(_("This takes one line of text."))
    return parser_for(kind, Notation()).read(text if kind == "text" and "\n" in text else text.strip())
