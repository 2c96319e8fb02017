"""Finds the steps that a run's result rests on, wherever their traces are."""

from uuid import UUID

from django.db.models import Q

from agent.graph.models import Run, Task


def steps_behind(run_id: UUID) -> Q:
    """A filter for rows that have a `task`.

    They are the steps of the run and its subagents, and of a fork those that it took over, unless they were pruned.
    """
    runs, taken_over, tops = set[UUID](), set[UUID](), {run_id}
    while tops:
        found = {key: stands_for for top in tops for key, stands_for in _with_subagents(top).items()}
        runs |= found.keys()
        tops = {each for each in found.values() if each} - runs
    steps = Task.objects.filter(run__in=runs)
    while earlier := {each for each in steps.values_list("taken_over_from", flat=True) if each}:
        taken_over |= earlier
        steps = Task.objects.filter(id__in=earlier)
    return Q(task__run__in=runs) | Q(task__in=taken_over)


def _with_subagents(run_id: UUID) -> dict[UUID, UUID | None]:
    """By id. A subagent of which a fork kept only the outcome leads to the run that did the work."""
    top = Run.objects.filter(id=run_id).values_list("root", flat=True).first() or run_id
    family = Run.objects.filter(Q(id=run_id) | Q(root=top)).values_list("id", "ancestors", "steps", "forked_from")
    return {
        key: None if steps else source
        for key, ancestors, steps, source in family
        if key == run_id or str(run_id) in ancestors
    }
