"""Calls the nodes. One job follows a chain of emits for as long as it can, and queues only the other branches."""

import contextvars
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import connections

from agent.graph import registry
from agent.graph.definition import Agent, Node
from agent.graph.encoding import as_json
from agent.graph.engine import fast_path, slots, transitions
from agent.graph.engine.attempt import Attempt, fenced, is_outage, release_pooled_connection
from agent.graph.engine.ledger import open_ledger
from agent.graph.errors import AttemptEnded, GraphError, NodeError, NodeTimeoutError, RunFailedError, UnknownRunError
from agent.graph.models import Task
from agent.graph.node import AgentNode, run_to_end
from agent.graph.replay.exceptions import step_error
from agent.graph.replay.journal import Journal, prepare_for_retry
from agent.graph.replay.output import Reports
from agent.graph.users import as_part_of, current_run
from agent.logs import logged_as
from dynmodel.errors import is_connection_error

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Outcome:
    output: dict[str, Any]
    #: What the function returned, if an aggregation takes that.
    returned: Any
    reports: Reports
    when_done: Sequence[Callable[[], object]]


def run_task(task_id: UUID, worker: str, attempt: UUID) -> None:
    """Does nothing unless the task is still pending, so it is safe to call any number of times."""
    try:
        task = fast_path.claim(task_id, worker, attempt) or _claim(task_id, worker, attempt)
        while task:
            with logged_as(task.run_id):
                task = _run_node(task, worker, attempt)
    except (AttemptEnded, UnknownRunError):
        pass


def _claim(task_id: UUID, worker: str, attempt: UUID) -> Task | None:
    pending = Task.objects.filter(id=task_id, status=Task.Status.PENDING)
    if (run_id := pending.values_list("run_id", flat=True).first()) is None:
        return None
    with open_ledger(run_id) as ledger:
        ledger.check_deadline()
        task = pending.first()
        return task and ledger.claim(task, worker, attempt)


def _run_node(task: Task, worker: str, attempt: UUID) -> Task | None:
    """Returns the task to run next, already claimed."""
    agent = registry.agents.get(task.run.agent)
    node = agent.nodes.get(task.node) if agent else None
    if agent and _needs_model_queue(agent, task, attempt):
        _move_to_model_queue(task)
        return None
    try:
        if agent is None or node is None:
            raise NodeError(f"The node {task.node!r} of {task.run.agent!r} no longer exists.", code="NODE_REMOVED")
        outcome = contextvars.Context().run(_call_in_time, agent, node, task)
    except AttemptEnded:
        raise
    except BaseException as error:
        if is_connection_error(error):
            raise
        _fail(node, task, error)
        return None
    try:
        is_plain = not outcome.when_done and not outcome.reports.has_surplus
        if is_plain and (following := fast_path.hand_over(agent, task, outcome.output)):
            return following
        with fenced(task) as ledger:
            ledger.check_deadline()
            if not ledger.is_active:
                return None
            outcome.reports.take_back_the_rest(ledger)
            with as_part_of(task.run):
                for call in outcome.when_done:
                    call()
            following = transitions.complete(ledger, task, outcome.output, outcome.returned)
            return following and ledger.claim(following, worker, attempt)
    except Exception as error:
        if is_outage(error):
            raise
        _fail(node, task, error)
        return None


def _needs_model_queue(agent: Agent, task: Task, attempt: UUID) -> bool:
    if slots.may_call(attempt, agent.code_of(task.node, task.run.metadata)):
        return False
    # A node that goes on after a person's answer has its earlier replies in its journal, and may need no more.
    return not task.inputs.exists()


def _move_to_model_queue(task: Task) -> None:
    """The node was not called, so the claim does not count as a start."""
    with fenced(task) as ledger:
        stored = Task.objects.get(id=task.id)
        stored.starts -= 1
        stored.started_at = stored.started_at if stored.starts else None
        ledger.dispatch(stored, calls_model=True)


def _call_in_time(agent: Agent, node: Node, task: Task) -> _Outcome:
    """A thread cannot be stopped. One that overruns is left behind, where it can write nothing and holds up nobody."""
    if (limit := node.time_limit(task.run.metadata)) is None:
        return _call(agent, node, task)
    future: Future[_Outcome] = Future()

    def work() -> None:
        try:
            future.set_result(_call(agent, node, task))
        except BaseException as error:
            future.set_exception(error)
        finally:
            connections.close_all()

    thread = threading.Thread(target=work, name=f"dynmodel-node-{node.name}", daemon=True)
    release_pooled_connection()
    thread.start()
    thread.join(limit.total_seconds())
    if not future.done():
        raise NodeTimeoutError(f"The node {node.name!r} took longer than its {limit.total_seconds():g} seconds.")
    return future.result()


def _call(agent: Agent, node: Node, task: Task) -> _Outcome:
    current_run.set(task.run)
    output: dict[str, Any] = {"emits": []}
    with logged_as(task.run_id), closing(Attempt(task)) as attempt, ExitStack() as exits:
        journal = Journal(attempt)
        given = AgentNode(agent, journal, exits, output)
        try:
            args = node.parameters.parse(transitions.arguments(node, task))
            returned = run_to_end(node.function(given, *args))
        except BaseException:
            if attempt.has_ended:
                # Whatever a library has made of our signal on its way up.
                raise AttemptEnded from None
            raise
        if attempt.has_ended:
            raise AttemptEnded
    journal.require_all_replayed("its end")
    gatherer = agent.aggregation_of(node.name)
    carried = as_json(returned) if gatherer and gatherer.parameters.takes(2) else None
    return _Outcome(output, carried, journal.reports, given._when_done)


def is_retryable(error: BaseException) -> bool:
    if isinstance(error, RunFailedError):
        return error.code not in ("CANCELLED", "DEPTH_LIMIT")
    return not isinstance(error, NodeError | GraphError)


def _fail(node: Node | None, task: Task, error: BaseException) -> None:
    recorded = step_error(error)
    errors = [*task.errors, recorded]
    delay = None
    if node and is_retryable(error):
        try:
            delay = node.retry_delay(len(errors), task.run.metadata)
        except Exception:
            logger.exception("The retries of the node %s of run %s cannot be counted", task.node, task.run_id)
    with fenced(task) as ledger:
        if delay is None:
            ledger.set_aside(task, Task.Status.FAILED, errors=errors)
            ledger.fail(recorded["message"], recorded["code"])
        else:
            stored = Task.objects.get(id=task.id)
            if stored.chunk_count:
                ledger.reset_chunks(stored, 0)
            prepare_for_retry(stored)
            stored.errors, stored.chunk_count, stored.operation_count = errors, 0, 0
            ledger.dispatch(stored, delay)
    if not isinstance(error, NodeError):
        level, more = (logging.ERROR, "") if delay is None else (logging.WARNING, ", and will be tried again")
        logger.log(level, "The node %s of run %s failed%s\n%s", task.node, task.run_id, more, recorded["traceback"])
