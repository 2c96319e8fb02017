"""The groups of a list, and the figures that are loaded after its page."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.values import format_value, value_text
from dynmodel.conf import installation_zone
from dynmodel.records.access import Access
from dynmodel.records.days import moment_condition
from dynmodel.records.querying.summaries import summarise
from dynmodel.records.wording.labels import counted_records
from dynmodel.schema.clock import in_zone
from dynmodel.schema.formulas.summaries import MAX_VALUES
from dynmodel.schema.formulas.syntax import spell_name
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record


class GroupHeading(NamedTuple):
    #: Finds the group's figures among the totals.
    key: str
    title: str


def group_headings(access: Access, field: AttributeField, records: Iterable[Record]) -> dict[int, GroupHeading]:
    """By the id of each record that starts a group on the page. Moments are grouped by day."""
    headings, last = {}, None
    for record in records:
        value = _group_value(field, record)
        if (key := _key(value)) != last:
            text = value_text(access, field, record) if field.attribute.to else format_value(field, value)
            title = f"{capfirst(field.field.verbose_name)}: {Truncator(text).chars(120) or _('(empty)')}"
            headings[record.pk], last = GroupHeading(key, title), key
    return headings


def totalled_fields(access: Access, entity_class: EntityClass, columns: Iterable[str]) -> list[AttributeField]:
    """Those that the document lists, or else the amounts among the columns. A whole number may be a year or a code."""
    visible, listed = access.visible(entity_class), entity_class.entity.views.list.totals
    fields = [visible[name] for name in (columns if listed is None else listed) if name in visible]
    numbers = [each for each in fields if each.attribute.definition.is_number]
    return [each for each in numbers if listed or each.attribute.type != "integer" or each.attribute.unit]


def list_totals(
    access: Access,
    entity_class: EntityClass,
    records: QuerySet[Any],
    fields: list[AttributeField],
    group_by: AttributeField | None,
    page: Iterable[Record],
) -> dict[str, Any]:
    """The count and the sums of all of `records`, and of the whole of each group that `page` has a record of."""
    totals: dict[str, Any] = {"all": _figures(access, entity_class, records, fields, None)[""], "groups": {}}
    if group_by and (values := {_group_value(group_by, record) for record in page}):
        name, filled = group_by.field.attname, list(values - {None})
        is_moment = group_by.attribute.type == "datetime"
        among = moment_condition(name, "in", filled) if is_moment else Q((f"{name}__in", filled))
        shown = records.filter(among | Q((f"{name}__isnull", True)) if None in values else among)
        by = ("date({})" if is_moment else "{}").format(spell_name(group_by.attribute.name))
        totals["groups"] = _figures(access, entity_class, shown, fields, by)
    return totals


def _figures(
    access: Access, entity_class: EntityClass, records: QuerySet[Any], fields: list[AttributeField], by: str | None
) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for start in range(0, len(fields) or 1, MAX_VALUES - 1):
        batch = fields[start : start + MAX_VALUES - 1]
        values = ["count()", *(f"sum({spell_name(each.attribute.name)})" for each in batch)]
        for group in summarise(records, entity_class, access, by=by, value=values).groups:
            count, *sums = group.values
            figures = {"count": counted_records(entity_class, int(count)), "sums": []}
            found.setdefault(_key(group.by[0]) if by else "", figures)["sums"] += map(_sum, batch, sums)
    return found


def _sum(field: AttributeField, total: Decimal | None) -> dict[str, str]:
    attribute = field.attribute
    if total is None or not total.is_finite():
        text = "-"
    elif attribute.definition.has_precision:
        text = format_value(field, Decimal(f"{total:.{attribute.precision[1]}f}"))
    else:
        # More digits of a sum of floats would be noise.
        text = format_value(field, int(total) if attribute.type == "integer" else float(f"{total:.12g}"))
    return {"attribute": attribute.name, "label": str(capfirst(field.field.verbose_name)), "text": text}


def _group_value(field: AttributeField, record: Record) -> Any:
    value = getattr(record, field.field.attname)
    return in_zone(value, installation_zone()).date() if isinstance(value, datetime) else value


def _key(value: Any) -> str:
    """The same for a record's value and for a summary's, whose numbers are all decimals."""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        digits = f"{Decimal(str(value or 0)):f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return "" if value is None else str(value)
