"""Sorts a run's steps for a fork. A step that is in none of the sets followed from the forked one, and is left out."""

from collections import defaultdict
from dataclasses import dataclass, field
from uuid import UUID

from agent.graph.definition import Agent
from agent.graph.errors import ForkRefusedError
from agent.graph.models import Run, Task


@dataclass
class Plan:
    #: Finished steps, which are not called again.
    taken_over: set[UUID] = field(default_factory=set)
    #: Unfinished steps, which go on from their journals as after a retry.
    resumed: set[UUID] = field(default_factory=set)
    #: Aggregations that wait for a step which is yet to run.
    gathering: set[UUID] = field(default_factory=set)
    #: The forked step, unless it is resumed.
    restarted: set[UUID] = field(default_factory=set)

    @property
    def kept(self) -> set[UUID]:
        return self.taken_over | self.resumed | self.gathering | self.restarted


def plan_fork(agent: Agent, source: Run, step: Task | None = None, *, is_edited: bool = False) -> Plan:
    """With no `step`, the run just goes on where it stopped."""
    tasks = {each.id: each for each in source.tasks.only("run", "parent_id", "gatherer_id", "status", "node")}
    children = defaultdict[UUID | None, list[UUID]](list)
    for task in tasks.values():
        children[task.parent_id].append(task.id)
    finished = {key for key, task in tasks.items() if task.status == Task.Status.DONE}
    if source.error_code == "STEP_LIMIT":
        finished -= _cut_off(agent, source, children)

    plan = Plan()
    if step:
        plan.gathering.update(_gatherers(tasks, step.id))
        following = [child for key in (step.id, *plan.gathering) for child in children[key]]
        for key in following:
            following += children[key]
        for key in following:
            tasks.pop(key, None)
        if is_edited or step.id in finished:
            plan.restarted.add(step.id)
    for key in tasks.keys() - finished:
        plan.gathering.update(_gatherers(tasks, key))
    if step and step.id in plan.gathering:
        raise ForkRefusedError(f"The step {step.node!r} gathers steps that have not finished. Fork one of those.")
    others = tasks.keys() - plan.gathering - plan.restarted
    plan.taken_over, plan.resumed = others & finished, others - finished
    if source.finished_at is None and plan.resumed - {step and step.id}:
        raise ForkRefusedError(
            "Other branches of this run are still at work, and the fork would repeat them. Cancel it, or wait for it."
        )
    return plan


def _gatherers(tasks: dict[UUID, Task], key: UUID) -> list[UUID]:
    """The aggregations that wait for the step, innermost first."""
    found: list[UUID] = []
    while gatherer_id := tasks[found[-1] if found else key].gatherer_id:
        found.append(gatherer_id)
    return found


def _cut_off(agent: Agent, source: Run, children: dict[UUID | None, list[UUID]]) -> set[UUID]:
    """The step that had returned when the run met its limit, and for whose emits no steps were made."""
    last = source.tasks.filter(status=Task.Status.DONE).exclude(finished_at=None).order_by("finished_at").last()
    if last is None or children[last.id]:
        return set()
    targets = (agent.nodes.get(each["node"]) for each in last.output["emits"])
    return (
        {last.id} if agent.aggregation_of(last.node) or any(not each or not each.opener for each in targets) else set()
    )
