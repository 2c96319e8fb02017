"""The checks that need all the rows in place: rules, required links, and links to rows that were left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.utils.translation import get_language

from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.transfer.loading.bad_rows import BadRows, Problem
from dynmodel.transfer.loading.entity_load import EntityLoad


def settle(loads: Sequence[EntityLoad], bad_rows: BadRows, *, skip: bool) -> None:
    """With `skip`, takes out each row that fails, and then those that fail for its lack, until none does."""
    bases = {load.entity_class: load.base for load in loads}
    while True:
        before = bad_rows.count
        follows_gaps = skip and before > 0
        for load in loads:
            load.records.store_on_save()
        for load in loads:
            problems: dict[int, list[Problem]] = defaultdict(list)
            for keys, problem in _checks(load, bases, follows_gaps):
                for key in keys:
                    problems[key].append(problem)
            for key in sorted(problems):
                bad_rows.add(load.table, load.numbers[key - load.base - 1], problems[key])
            if skip:
                load.records.remove(list(problems))
        if not skip or not bad_rows.count:
            return
        if bad_rows.count == before and not sum(load.records.remove_loose_links() for load in loads):
            return


def _checks(
    load: EntityLoad, bases: dict[EntityClass, int], follows_gaps: bool
) -> Iterator[tuple[Iterator[int], Problem]]:
    for each in load.entity_class.fields.values():
        position = load.position_of(each)
        if each.is_many and each.attribute.required:
            yield load.records.without_links(each), (position, f"{each.attribute.name} needs at least one link.")
        if follows_gaps and each.attribute.to and (each in load.feeds or not each.is_many):
            gap = position, f"It points at a row of {each.attribute.to} that is skipped."
            yield load.records.with_loose_links(each), gap
    for link, keys in load.records.under_locked_parents(bases):
        yield keys, (load.position_of(link), f"It would be added to a record of {link.attribute.to} that is locked.")
    for rule, keys in load.records.breaking_rules():
        yield keys, (None, rule.message_in(get_language() or "en"))
