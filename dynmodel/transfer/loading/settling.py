"""The checks that need all the rows in place: rules, required links, and links to rows that were left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from django.db import models
from django.db.models import Exists, OuterRef
from django.utils.translation import get_language

from dynmodel.storage import bulk
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.transfer.loading.bad_rows import BadRows, Problem
from dynmodel.transfer.loading.entity_load import EntityLoad


def settle(loads: Sequence[EntityLoad], bad_rows: BadRows, *, skip: bool) -> None:
    """With `skip`, takes out each row that fails, and then those that fail for its lack, until none does."""
    while True:
        before = bad_rows.count
        follows_gaps = skip and before > 0
        for load in loads:
            problems: dict[int, list[Problem]] = defaultdict(list)
            for records, problem in _checks(load, follows_gaps):
                for key in records.values_list("pk", flat=True).iterator():
                    problems[key].append(problem)
            for key in sorted(problems):
                bad_rows.add(load.table, load.numbers[key - load.base - 1], problems[key])
            if skip:
                bulk.delete_rows(load.entity_class.model, list(problems))
        if not skip or not bad_rows.count:
            return
        if bad_rows.count == before:
            manys = [each for load in loads for each in load.entity_class.fields.values() if each.is_many]
            if not sum(map(_drop_loose_links, manys)):
                return


def _has_no(model: Any, key: str) -> Any:
    return ~Exists(model._base_manager.filter(pk=OuterRef(key)))


def _drop_loose_links(each: AttributeField) -> int:
    through = each.field.remote_field.through
    is_loose = _has_no(each.field.model, "source_id") | _has_no(each.field.related_model, "target_id")
    keys = list(through.objects.filter(is_loose).values_list("pk", flat=True))
    bulk.delete_rows(through, keys)
    return len(keys)


def _checks(load: EntityLoad, follows_gaps: bool) -> Iterator[tuple[Any, Problem]]:
    for each in load.entity_class.fields.values():
        position, target, name = load.position_of(each), each.field.related_model, each.field.attname
        gap = position, f"It points at a row of {each.attribute.to} that is skipped."
        if each.is_many:
            links = each.field.remote_field.through.objects.filter(source=OuterRef("pk"))
            if each.attribute.required:
                yield load.records.filter(~Exists(links)), (position, f"{each.attribute.name} needs at least one link.")
            if follows_gaps and each in load.feeds:
                yield load.records.filter(Exists(links.filter(_has_no(target, "target_id")))), gap
        elif each.attribute.to and follows_gaps:
            yield load.records.filter(_has_no(target, name), **{f"{name}__isnull": False}), gap
    for rule, program in load.entity_class.rule_programs:
        broken = load.records.alias(_holds=program.value(models.BooleanField())).filter(_holds=False)
        yield broken, (None, rule.message_in(get_language() or "en"))
