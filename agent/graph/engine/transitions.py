"""What follows when a node returns: the run's end, the nodes that it emitted to, or an aggregation."""

from typing import Any

from agent.graph.definition import Node
from agent.graph.encoding import as_json
from agent.graph.engine.attempt import fenced
from agent.graph.engine.ledger import Ledger
from agent.graph.errors import NodeError
from agent.graph.models import Task
from agent.graph.results import RunStatus


def complete(ledger: Ledger, task: Task, output: dict[str, Any], returned: Any) -> Task | None:
    """Queues what follows, but for one task that the caller is to run at once."""
    ledger.set_aside(task, Task.Status.DONE, output=output)
    if "result" in output:
        ledger.finish(RunStatus.SUCCEEDED, result=output["result"])
        return None
    agent, emits = ledger.agent, output["emits"]
    place: dict[str, Any] = {"parent_id": task.id, "gatherer_id": task.gatherer_id, "path": task.path}
    opened = agent.aggregation_of(task.node)
    calls = [(index, each) for index, each in enumerate(emits) if not agent.nodes[each["node"]].opener]
    if ledger.run.steps + len(calls) + bool(opened) > agent.max_steps:
        ledger.fail(f"The run needs more than its limit of {agent.max_steps} steps.", "STEP_LIMIT")
        return None
    if opened:
        gatherer = ledger.new_task(opened.name, [returned], status=Task.Status.GATHERING, gathered=False, **place)
        gatherer.save()
        place |= {"gatherer_id": gatherer.id, "path": []}
    if len(calls) < len(emits):
        _require_gatherer(place["gatherer_id"], {each["node"] for each in emits if agent.nodes[each["node"]].opener})
    following = []
    for index, each in calls:
        path = [*place["path"], index] if place["gatherer_id"] and len(emits) > 1 else place["path"]
        following.append(ledger.new_task(each["node"], each["args"], **{**place, "path": path}))
    for other in following[1:]:
        ledger.dispatch(other)
    if following:
        return following[0]
    if (
        place["gatherer_id"]
        and not ledger.run.tasks.filter(status__in=Task.OPEN, gatherer_id=place["gatherer_id"]).exists()
    ):
        return Task.objects.get(id=place["gatherer_id"])
    ledger.settle()
    return None


def _require_gatherer(gatherer_id: Any, targets: set[str]) -> None:
    """The graph is checked for this, so only a deploy can break it."""
    if stray := targets - set(Task.objects.filter(id=gatherer_id).values_list("node", flat=True)):
        raise NodeError(f"The aggregation {stray.pop()!r} is newer than this run.", code="NODE_REMOVED")


def arguments(node: Node, task: Task) -> list[Any]:
    """For an aggregation, the emits are folded in the order in which they were made, however they finished."""
    if (task.gathered is None) != (node.aggregator is None):
        raise NodeError(f"The node {node.name!r} has become another kind of node.", code="NODE_REMOVED")
    if node.aggregator is None:
        return list(task.args)
    if not task.gathered:
        members = Task.objects.filter(run_id=task.run_id, status=Task.Status.DONE, gatherer_id=task.id)
        opener = Task.objects.values_list("output", flat=True).get(id=str(task.parent_id))
        sources: list[tuple[list[int], Any]] = [([], opener), *members.values_list("path", "output")]
        emits = [
            ([*path, index], each["args"])
            for path, output in sources
            for index, each in enumerate(output["emits"])
            if each["node"] == node.name
        ]
        value = as_json(node.aggregator.fold(args for _, args in sorted(emits, key=lambda each: each[0])))
        task.args, task.gathered = [value, *task.args][: 2 if node.parameters.takes(2) else 1], True
        with fenced(task):
            task.save(update_fields=["args", "gathered"])
    return list(task.args)
