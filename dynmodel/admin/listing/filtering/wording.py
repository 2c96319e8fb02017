"""A filter in labels and display values."""

from collections import defaultdict
from datetime import date, time
from decimal import Decimal

from django.utils.formats import date_format, number_format
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dynmodel.admin.listing.filtering.conditions import Condition, Group
from dynmodel.records.access import Access
from dynmodel.records.choices import choice_names
from dynmodel.records.wording.values import format_value
from dynmodel.schema.clock import time_text
from dynmodel.storage.classes.entity_class import AttributeField


class FilterWords:
    """It fetches the names of the records in a filter together."""

    def __init__(self, access: Access, group: Group) -> None:
        keys: dict[AttributeField, set[str]] = defaultdict(set)
        for condition in group.conditions():
            if link := condition.path[-1].link:
                keys[link].update(condition.values)
        self._names = {link: choice_names(access, link, each) for link, each in keys.items()}

    def of(self, item: Condition | Group | str, *, is_inner: bool = False) -> str:
        if isinstance(item, str):
            return _("Formula: %s") % item
        if isinstance(item, Group):
            joiner = _("and") if item.joiner == "and" else _("or")
            text = f" {joiner} ".join(self.of(each, is_inner=True) for each in item.items)
            return f"({text})" if is_inner else text
        *way, last = item.path
        labels = [*(_("%s (any)") % step.label if step.is_list else step.label for step in way), last.label]
        values = self.values(item)
        joined = (
            _("%(first)s or %(last)s") % {"first": ", ".join(values[:-1]), "last": values[-1]} if values[1:] else ""
        )
        return " ".join([" \u203a ".join(labels), str(item.operator.label), *([joined] if joined else values)])

    def values(self, condition: Condition) -> list[str]:
        return [self._value(condition, text) for text in condition.values]

    def _value(self, condition: Condition, text: str) -> str:
        step = condition.path[-1]
        if condition.operator.takes == "days":
            return ngettext("%d day", "%d days", int(text)) % int(text)
        if step.link:
            return self._names[step.link][text]
        match step.kind:
            case "enum" if step.field:
                return format_value(step.field, text)
            case "number":
                unit = step.field.attribute.unit if step.field else None
                return " ".join(filter(None, [number_format(Decimal(text)), unit]))
            case "date" | "datetime":
                return date_format(date.fromisoformat(text))
            case "time":
                return time_text(time.fromisoformat(text))
        return f"“{text}”"
