"""Advice on automations that may set each other off. Those that must do so for ever are an error of the document."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from dynmodel.records.automations.running import MAX_DEPTH
from dynmodel.review.automations.revisions import Revision, formulas_of, target_of
from dynmodel.schema import Entity, Finding
from dynmodel.schema.automations.loops import awaited_state, unfitted
from dynmodel.schema.automations.parts import Step
from dynmodel.schema.formulas.tree import Constant, members_read


def check_possible_loops(revisions: Sequence[Revision]) -> Iterator[Finding]:
    """For each loop that a new or changed automation is part of."""
    if not any(each.is_changed for each in revisions):
        return
    followers = {source: list(_followers(source, revisions)) for source in revisions}
    while cycle := _find_cycle(followers):
        changed = next((each for each in cycle if each.is_changed), None)
        if changed is None:
            # That one was told of when it appeared.
            followers[cycle[0]].remove(cycle[1])
            continue
        del followers[changed]
        names = " may set off ".join(f"{each.entity.name}.{each.automation.name}" for each in cycle)
        message = (
            f"Automations may go round: {names}. A write is refused once more than {MAX_DEPTH} have followed one "
            "from another, so make sure that a `when` ends it."
        )
        yield changed.finding("AUTOMATION_MAY_LOOP", message)


def _find_cycle(followers: dict[Revision, list[Revision]]) -> list[Revision]:
    """Each sets off the next, and the last is the first again."""
    try:
        TopologicalSorter(followers).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _followers(source: Revision, revisions: Sequence[Revision]) -> Iterator[Revision]:
    layout = source.migration.layout
    writes = [
        (step, target_of(layout, source.entity, step)) for step in source.automation.do if step.set or step.create
    ]
    for other in revisions:
        if any(_may_fire(source, step, written, other) for step, written in writes):
            yield other


def _may_fire(source: Revision, step: Step, written: Entity, other: Revision) -> bool:
    is_own, trigger = other.entity.uid == written.uid, other.automation.trigger
    if is_own and trigger == ("create" if step.create else "change"):
        return not (step.set and other is source) and _may_meet(source, step, other)
    # Writing an inline row counts as a save of its parent.
    links = {each.uid for each in written.all_attributes if each.inline and each.to == other.entity.name}
    if not links or trigger != "change" or (condition := other.condition) is None:
        return False
    return any(each.is_reverse and each.attribute.uid in links for each in members_read(condition.tree))


def _may_meet(source: Revision, step: Step, other: Revision) -> bool:
    if (condition := other.condition) is None:
        return True
    layout = source.migration.layout
    given = {each.name: unfitted(formula.tree) for each, formula in formulas_of(layout, source.entity, step)}
    wanted = awaited_state(layout.scope, other.entity, other.automation)
    if wanted and isinstance(value := given.get(wanted[0]), Constant):
        return bool(value.value == wanted[1])
    read = (each.attribute for each in members_read(condition.tree) if each.owner.uid == other.entity.uid)
    return bool(step.create) or any(each.name in given or each.on_save for each in read)
