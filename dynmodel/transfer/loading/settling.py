"""The checks that need all the rows in place: rules, required links, and links to rows that were left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from django.db import models
from django.db.models import Exists, OuterRef
from django.utils.translation import get_language

from dynmodel.storage import bulk
from dynmodel.storage.entity_class import AttributeField
from dynmodel.transfer.loading.bad_rows import BadRows, Problem
from dynmodel.transfer.loading.entity_load import EntityLoad


def settle(loads: Sequence[EntityLoad], bad_rows: BadRows, *, skip: bool) -> None:
    """With `skip`, takes out each row that fails, and then those that fail for its lack, until none does."""
    while True:
        before = bad_rows.count
        follows_gaps = skip and before > 0
        for load in loads if follows_gaps else ():
            for each in load.entity_class.fields.values():
                if each.is_many:
                    _drop_loose_links(each)
        for load in loads:
            problems: dict[int, list[Problem]] = defaultdict(list)
            for records, problem in _checks(load, follows_gaps):
                for key in records.values_list("pk", flat=True).iterator():
                    problems[key].append(problem)
            for key in sorted(problems):
                bad_rows.add(load.table, load.numbers[key - load.base - 1], problems[key])
            if skip:
                bulk.delete_rows(load.entity_class.model, list(problems))
        if not skip or bad_rows.count == before:
            return


def _has_no(model: Any, key: str) -> Any:
    return ~Exists(model._base_manager.filter(pk=OuterRef(key)))


def _drop_loose_links(each: AttributeField) -> None:
    through = each.field.remote_field.through
    loose = through.objects.filter(
        _has_no(each.field.model, "source_id") | _has_no(each.field.related_model, "target_id")
    )
    bulk.delete_rows(through, list(loose.values_list("pk", flat=True)))


def _checks(load: EntityLoad, follows_gaps: bool) -> Iterator[tuple[Any, Problem]]:
    for each in load.entity_class.fields.values():
        position = load.position_of(each)
        if each.is_many and each.attribute.required:
            links = each.field.remote_field.through.objects.filter(source=OuterRef("pk"))
            yield load.records.filter(~Exists(links)), (position, f"{each.attribute.name} needs at least one link.")
        elif each.attribute.type == "reference" and follows_gaps:
            name = each.field.attname
            dangling = load.records.filter(_has_no(each.field.related_model, name), **{f"{name}__isnull": False})
            yield dangling, (position, f"It points at a row of {each.attribute.to} that is skipped.")
    for rule, program in load.entity_class.rule_programs:
        broken = load.records.alias(_holds=program.value(models.BooleanField())).filter(_holds=False)
        yield broken, (None, rule.message_in(get_language() or "en"))
