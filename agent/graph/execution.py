"""Calls the nodes. One job follows a chain of emits for as long as it can, and queues only the other branches."""

import logging
from uuid import UUID

from agent.graph.errors import AttemptEnded, NodeError, UnknownRunError
from agent.graph.ledger import Ledger, describe_failure, open_ledger
from agent.graph.models import Task
from agent.graph.node import AgentNode, fenced
from agent.graph.topology import find_agent
from agent.graph.values import RunStatus

logger = logging.getLogger(__name__)


def run_task(task_id: UUID, worker: str, attempt: UUID) -> None:
    """Does nothing unless the task is still pending, so it is safe to call any number of times."""
    try:
        task = _claim(task_id, worker, attempt)
        while task:
            task = _run_node(task, worker, attempt)
    except (AttemptEnded, UnknownRunError):
        pass


def _claim(task_id: UUID, worker: str, attempt: UUID) -> Task | None:
    pending = Task.objects.filter(id=task_id, status=Task.Status.PENDING)
    if (run_id := pending.values_list("run_id", flat=True).first()) is None:
        return None
    with open_ledger(run_id) as ledger:
        ledger.check_deadline()
        if task := pending.first():
            task.run = ledger.run
            ledger.claim(task, worker, attempt)
        return task


def _run_node(task: Task, worker: str, attempt: UUID) -> Task | None:
    """Returns the task to run next, already claimed."""
    try:
        agent = find_agent(task.run.agent)
        if agent is None or task.node not in agent.nodes:
            raise NodeError(f"The node {task.node!r} of {task.run.agent!r} no longer exists.", code="NODE_REMOVED")
        definition = agent.nodes[task.node]
        node = AgentNode(task, definition.targets, is_replay=task.dispatch > 0)
        definition.call(node, *task.args)
    except Exception as error:
        if not isinstance(error, NodeError):
            logger.exception("The node %s of run %s failed", task.node, task.run_id)
        with fenced(task) as ledger:
            ledger.set_aside(task, Task.Status.FAILED)
            ledger.fail(*describe_failure(error))
        return None
    with fenced(task) as ledger:
        ledger.set_aside(task, Task.Status.DONE)
        following = _follow(ledger, node)
        if following:
            ledger.claim(following, worker, attempt)
        return following


def _follow(ledger: Ledger, node: AgentNode) -> Task | None:
    if node._results:
        ledger.finish(RunStatus.SUCCEEDED, result=node._results[0])
    elif not node._emits:
        ledger.settle()
    elif ledger.run.steps + len(node._emits) > ledger.agent.max_steps:
        ledger.fail(f"The run needs more than its limit of {ledger.agent.max_steps} steps.", "STEP_LIMIT")
    else:
        first, *others = (ledger.new_task(name, args) for name, args in node._emits)
        for task in others:
            ledger.dispatch(task)
        return first
    return None
