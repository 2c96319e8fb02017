"""One of a report's `values`, as a reader sees it."""

from decimal import Decimal
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from dynmodel.records.access import Access
from dynmodel.records.reports.conditions import aggregate_parts
from dynmodel.records.reports.formula_words import condition_words, formula_heading
from dynmodel.records.reports.wording import attribute_text, language, member_label, number_text
from dynmodel.records.wording.labels import in_sentence
from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.summaries import EVERY_RECORD, Column, aggregates
from dynmodel.schema.formulas.tree import Call, Constant, Node, Read, Rollup

#: Of a number that a float can hold, and so a chart.
_LARGEST_EXPONENT = 300
_KEEP_UNIT = ("coalesce", "round", "round_to", "abs", "floor", "ceil", "add", "subtract", "least", "greatest")


class Measure:
    def __init__(self, access: Access, entity: Entity, column: Column, fallback: str | None = None) -> None:
        """`fallback` heads a value that is more than one aggregate of an attribute. By default its formula does."""
        self.access, self.entity, self.column, self._fallback = access, entity, column, fallback
        #: Whether the results of groups add up to that of the whole.
        self.is_additive = column.function in ("count", "sum")
        #: The result for a group with no records.
        self.zero = Decimal(0) if column.function in ("count", "count_distinct", "sum") else None

    @cached_property
    def heading(self) -> str:
        column = self.column
        argument, where = aggregate_parts(column)
        if not column.function or (argument and not column.path):
            return self._fallback or formula_heading(self.access, self.entity, column.text)
        subject = member_label(column.path[-1]) if column.path else self.entity.plural_in(language())
        is_time = column.type.kind in ("date", "datetime", "time")
        patterns = {
            "avg": _("Average %s"),
            "min": _("Earliest %s") if is_time else _("Lowest %s"),
            "max": _("Latest %s") if is_time else _("Highest %s"),
            "count_distinct": _("Different values of %s"),
        }
        target = column.path and self.access.state.classes.get(str(column.path[-1].leads_to))
        if column.function == "count_distinct" and target:
            subject, patterns = target.entity.plural_in(language()), {"count_distinct": _("Different %s")}
        if column.function == "count" and column.path and not any(each.is_list for each in column.path):
            subject = _("With %s") % in_sentence(subject)
        heading = patterns[column.function] % in_sentence(subject) if column.function in patterns else subject
        return f"{heading} ({condition_words(self.access, self.entity, column.text)})" if where else heading

    @cached_property
    def unit(self) -> str | None:
        return self.column.member.attribute.unit if self.column.member else _unit(self.column.tree)

    @property
    def scale(self) -> Any:
        """Values may share a chart's axis if this is equal."""
        return self.unit, self.column.type_name == "integer", self.is_additive

    @cached_property
    def conditions(self) -> list[str]:
        """What a record of a group must meet to count, where the aggregate leaves some out."""
        argument, where = aggregate_parts(self.column)
        if not self.column.function:
            return []
        folds = list(aggregates(self.column.tree))
        # Over a list, the aggregate's `where` is about the listed records, and what is counted is summed.
        found = [where] if any(each.where != EVERY_RECORD for each in folds) else []
        counts_values = folds[0].function in ("count", "count_distinct") and self.column.function != "avg"
        return [*found, f"({argument}) is not null"] if counts_values and argument else found

    def number(self, value: Any) -> float | None:
        is_drawable = isinstance(value, Decimal) and value.is_finite() and value.adjusted() <= _LARGEST_EXPONENT
        return float(value) if is_drawable else None

    def text(self, value: Any) -> str:
        """Empty if there is no result."""
        column = self.column
        if value is None or (isinstance(value, Decimal) and self.number(value) is None):
            return ""
        if not isinstance(value, Decimal) or column.function in ("min", "max"):
            return attribute_text(self.access, column, value)
        digits = number_text(value, 0 if column.type_name == "integer" else column.places)
        return f"{digits} {self.unit}" if self.unit else digits


def _unit(node: Node) -> str | None:
    """Only where it is certain: a product, or a quotient by anything but a count, is in some other unit."""
    match node:
        case Read():
            return node.member.attribute.unit
        case Rollup(function="sum" | "avg" | "min" | "max"):
            return _unit(node.value)
        case Call(operation="divide") if _is_count(node.arguments[1]):
            return _unit(node.arguments[0])
        case Call() if node.operation in _KEEP_UNIT:
            units = {_unit(each) for each in node.arguments if not isinstance(each, Constant)}
            return units.pop() if len(units) == 1 else None
    return None


def _is_count(node: Node) -> bool:
    if isinstance(node, Call) and node.operation == "coalesce":
        return _is_count(node.arguments[0])
    return isinstance(node, Rollup) and node.function in ("count", "count_distinct")
