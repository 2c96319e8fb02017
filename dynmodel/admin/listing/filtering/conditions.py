"""A filter as the form holds it, and the formula that it becomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal, InvalidOperation
from typing import Literal
from uuid import UUID

from django.utils.translation import gettext as _

from dynmodel.admin.listing.filtering.operators import SOME, Operator
from dynmodel.admin.listing.filtering.paths import Step
from dynmodel.schema.formulas.spelling import spell_text
from dynmodel.schema.formulas.syntax import spell_name

MAX_DAYS = 99_999
#: On each side of the point, as in the grammar.
_MAX_DIGITS = 40

Joiner = Literal["and", "or"]


@dataclass(frozen=True)
class Condition:
    path: tuple[Step, ...]
    operator: Operator
    #: As the form's inputs hold them: a number with a point, a date in ISO form, an enum's name, a record's id.
    values: tuple[str, ...] = ()


@dataclass(frozen=True)
class Group:
    joiner: Joiner = "and"
    #: A text is a formula that the form cannot show.
    items: tuple["Condition | Group | str", ...] = ()

    def conditions(self) -> Iterator[Condition]:
        for item in self.items:
            if not isinstance(item, str):
                yield from item.conditions() if isinstance(item, Group) else [item]


def formula_of(group: Group) -> str:
    """Empty for a group with no condition. Raises ValueError if a value does not fit its attribute."""
    parts = []
    for item in group.items:
        if isinstance(item, Condition):
            parts.append(_condition(item.path, item))
        elif text := item if isinstance(item, str) else formula_of(item):
            parts.append(f"({text})" if len(group.items) > 1 else text)
    return f" {group.joiner} ".join(parts)


def all_of(formulas: Sequence[str]) -> str:
    return formula_of(Group("and", tuple(formulas)))


def literals(condition: Condition) -> list[str]:
    """Its values as a formula has them. Raises ValueError with what is expected."""
    takes, values, step = condition.operator.takes, condition.values, condition.path[-1]
    if takes == "nothing":
        return []
    if not values or not all(values) or (takes != "several" and len(values) > 1):
        raise ValueError(_("Choose at least one.") if takes == "several" else _("Enter a value."))
    if takes == "days":
        if not (values[0].isascii() and values[0].isdigit() and Decimal(values[0]) <= MAX_DAYS):
            raise ValueError(_("Enter a whole number of days, up to %d.") % MAX_DAYS)
        return [_number(values[0])]
    return [literal(step, text) for text in values]


def literal(step: Step, text: str) -> str:
    if step.kind == "number" or (step.link and not step.has_text_keys):
        return _number(text)
    try:
        if step.kind in ("date", "datetime"):
            text = date.fromisoformat(text).isoformat()
        elif step.kind == "time":
            time.fromisoformat(text)
        elif step.kind == "uuid":
            text = str(UUID(text.strip()))
    except ValueError:
        expected = {"time": _("Enter a valid time."), "uuid": _("Enter a valid UUID.")}
        raise ValueError(expected.get(step.kind, _("Enter a valid date."))) from None
    return spell_text(text)


def _number(text: str) -> str:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ValueError(_("Enter a number.")) from None
    if not number.is_finite() or number.adjusted() >= _MAX_DIGITS or int(number.as_tuple().exponent) < -_MAX_DIGITS:
        raise ValueError(_("Enter a number of at most %d digits.") % _MAX_DIGITS)
    return f"{number:f}"


def _condition(path: Sequence[Step], condition: Condition) -> str:
    names = [spell_name(step.name) for step in path]
    for at, step in enumerate(path[:-1], 1):
        if step.is_list:
            return SOME.format(x=".".join(names[:at]), v=_condition(path[at:], condition))
    if path[-1].has_text_keys and not path[-1].is_list and condition.operator.takes == "several":
        # A record equals a number, as its id, but never a text.
        names.append("id")
    return condition.operator.formula.format(x=".".join(names), v=", ".join(literals(condition)))
