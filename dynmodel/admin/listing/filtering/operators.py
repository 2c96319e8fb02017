"""What a condition can ask of each kind of attribute, and the formula that says so."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from django.utils.translation import gettext_lazy as _

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


@dataclass(frozen=True)
class Operator:
    name: str
    label: "StrOrPromise"
    #: `{x}` stands for the attribute, and `{v}` for the value or the values.
    formula: str
    takes: Literal["nothing", "one", "several", "days"] = "one"
    #: Other formulas with the same meaning, which are read but never written.
    also: tuple[str, ...] = ()


# An empty value is not "paid", but `status != 'paid'` is null for it. Hence `coalesce` in each negation.
_IS = Operator("is", _("is"), "{x} = {v}")
_IS_NOT = Operator("is_not", _("is not"), "coalesce({x} != {v}, true)")
_IS_AMONG = (
    Operator("in", _("is"), "{x} in ({v})", "several", ("{x} = {v}",)),
    Operator("not_in", _("is not"), "coalesce({x} not in ({v}), true)", "several"),
)
_EMPTINESS = (
    Operator("empty", _("is empty"), "{x} is null", "nothing"),
    Operator("filled", _("is not empty"), "{x} is not null", "nothing"),
)
_LIST_EMPTINESS = (
    Operator("filled", _("is not empty"), "count({x}) > 0", "nothing"),
    Operator("empty", _("is empty"), "count({x}) = 0", "nothing"),
)
_BEFORE, _AFTER = Operator("lt", _("is before"), "{x} < {v}"), Operator("gt", _("is after"), "{x} > {v}")
_DAYS = (
    replace(_IS, label=_("is on")),
    replace(_IS_NOT, label=_("is not on")),
    _BEFORE,
    _AFTER,
    Operator("lte", _("is on or before"), "{x} <= {v}"),
    Operator("gte", _("is on or after"), "{x} >= {v}"),
    Operator("today", _("is today"), "{x} = today()", "nothing"),
    Operator("past", _("is before today"), "{x} < today()", "nothing"),
    Operator("future", _("is after today"), "{x} > today()", "nothing"),
    Operator("last", _("is within the last"), "({x} >= today() - {v} and {x} <= today())", "days"),
    Operator("next", _("is within the next"), "({x} >= today() and {x} <= today() + {v})", "days"),
)

#: By the kind of a step. The first of each is the one that a new condition starts with.
OPERATORS: dict[str, tuple[Operator, ...]] = {
    "text": (
        Operator("contains", _("contains"), "contains(lower({x}), lower({v}))"),
        Operator("lacks", _("does not contain"), "not coalesce(contains(lower({x}), lower({v})), false)"),
        Operator("starts", _("starts with"), "starts_with(lower({x}), lower({v}))"),
        Operator("ends", _("ends with"), "ends_with(lower({x}), lower({v}))"),
        replace(_IS, label=_("is exactly")),
        _IS_NOT,
        *_EMPTINESS,
    ),
    "number": (
        _IS,
        _IS_NOT,
        Operator("gt", _("is more than"), "{x} > {v}"),
        Operator("gte", _("is at least"), "{x} >= {v}"),
        Operator("lt", _("is less than"), "{x} < {v}"),
        Operator("lte", _("is at most"), "{x} <= {v}"),
        *_EMPTINESS,
    ),
    "date": (*_DAYS, *_EMPTINESS),
    "datetime": (*(replace(each, formula=each.formula.replace("{x}", "date({x})")) for each in _DAYS), *_EMPTINESS),
    "time": (
        _IS,
        _IS_NOT,
        _BEFORE,
        _AFTER,
        Operator("lte", _("is at or before"), "{x} <= {v}"),
        Operator("gte", _("is at or after"), "{x} >= {v}"),
        *_EMPTINESS,
    ),
    "boolean": (
        Operator("yes", _("is yes"), "{x} = true", "nothing", ("{x}",)),
        Operator("no", _("is no"), "{x} = false", "nothing", ("not {x}",)),
        *_EMPTINESS,
    ),
    "uuid": (_IS, _IS_NOT, *_EMPTINESS),
    "opaque": _EMPTINESS,
    "enum": (*_IS_AMONG, *_EMPTINESS),
    "record": (*_IS_AMONG, *_EMPTINESS),
    "user": (*_IS_AMONG, Operator("me", _("is me"), "{x} = user()", "nothing"), *_EMPTINESS),
    "many": (
        Operator("in", _("includes"), "count({x} where id in ({v})) > 0", "several"),
        Operator("not_in", _("does not include"), "count({x} where id in ({v})) = 0", "several"),
        *_LIST_EMPTINESS,
    ),
    "reverse": _LIST_EMPTINESS,
}
#: Holds if some record of a list meets a condition.
SOME = "count({x} where {v}) > 0"
