"""Starts, watches, answers and cancels runs, from any process. Each call joins the caller's transaction."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.db import connection, transaction
from django.utils import timezone

from agent.graph import queries, registry
from agent.graph.encoding import as_text
from agent.graph.engine.ledger import open_ledger
from agent.graph.engine.starting import start_run
from agent.graph.engine.streaming import ChunkStream, gap, wait_for
from agent.graph.errors import GraphError, InputUnavailableError, UnknownRunError
from agent.graph.forks.runs import fork_run
from agent.graph.isolation import refuse_in_experiment
from agent.graph.models import NestedOperation, Run
from agent.graph.privacy import hidden_runs
from agent.graph.queries import as_id
from agent.graph.questions import checked_answer
from agent.graph.results import ACTIVE, NestedOp, RunState, RunStatus, RunSummary, Step
from agent.graph.users import user_columns
from dynmodel.errors import InvalidArgumentError, NotFoundError
from dynmodel.http.paging import DEFAULT_SIZE, Page, PageRequest

_OUTCOME = "agent", "status", "result", "error", "error_code"


class AgentClient:
    """The runs of an agent that a deploy has removed can still be read, answered and cancelled."""

    def __init__(self, agent_name: str) -> None:
        self._name = agent_name
        if agent_name not in registry.agents and not Run.objects.filter(agent=as_text(agent_name)).exists():
            raise self._no_such_agent()

    def invoke(
        self,
        *args: Any,
        metadata: Mapping[str, Any] | None = None,
        timeout: timedelta | None = None,
        max_wait: timedelta | None = None,
    ) -> Any:
        """`start`, and then `result`."""
        _require_no_transaction()
        return self.result(self.start(*args, metadata=metadata, timeout=timeout), max_wait=max_wait)

    def start(
        self,
        *args: Any,
        metadata: Mapping[str, Any] | None = None,
        run_id: UUID | None = None,
        timeout: timedelta | None = None,
        retained_chunks: int | None = None,
        user: Any = None,
    ) -> UUID:
        """Queues a run and returns its id. Time spent waiting for a person does not count toward `timeout`.

        It runs on behalf of `user`. With none, a run that a node starts takes over the user of that node's run.
        """
        if (agent := registry.agents.get(self._name)) is None:
            raise self._no_such_agent()
        with transaction.atomic():
            columns: dict[str, Any] = {"id": run_id or uuid4(), "retained_chunks": retained_chunks}
            if user is not None:
                columns |= user_columns(user)
            ledger = start_run(agent, args, metadata, timeout, {}, **columns)
            ledger.save()
        return ledger.run.id

    def fork(
        self, run_id: UUID | str, step_id: UUID | str, *, args: Sequence[Any] | None = None, user: Any = None
    ) -> UUID:
        """Queues a new run that goes on from that step, with its arguments or with `args`, and returns its id.

        The steps that had finished, and that do not follow from this one, are not called again. It runs on behalf of
        `user`, who must be allowed to read the run. With none it keeps the run's user, or in a node takes the node's.
        Raises ForkRefusedError, InvalidArgumentError or PermissionDeniedError.
        """
        with transaction.atomic():
            return fork_run(self._get(run_id, "id").id, as_id(step_id), args, user)

    def state(self, run_id: UUID | str) -> RunState:
        return queries.state_of(self._get(run_id))

    def wait(self, run_id: UUID | str, *, max_wait: timedelta | None = None) -> RunState:
        """Blocks until the run has ended or has a question. Raises TimeoutError after `max_wait`."""

        def look() -> RunState | None:
            state = self.state(run_id)
            return state if state.pending_inputs or not state.status.is_active else None

        _require_no_transaction()
        return wait_for(as_id(run_id), look, _seconds(max_wait))

    def result(self, run_id: UUID | str, *, max_wait: timedelta | None = None) -> Any:
        """Blocks until the run has ended. Raises RunFailedError, or TimeoutError after `max_wait`."""

        def look() -> Run | None:
            return None if (run := self._get(run_id, *_OUTCOME)).status in ACTIVE else run

        # A transaction is no fault where there is nothing to wait for.
        if not (run := connection.in_atomic_block and look()):
            _require_no_transaction()
            run = wait_for(as_id(run_id), look, _seconds(max_wait))
        return queries.result_of(run)

    def answer(self, run_id: UUID | str, request_id: UUID | str, answer: Any, *, actor: str | None = None) -> None:
        """Raises InputUnavailableError unless the request is open, so of two answers exactly one counts.

        The answer is text, or for a question with a schema a dict or a model. One that does not fit leaves it open.
        """
        with open_ledger(self._changeable(run_id)) as ledger:
            request = next(iter(queries.open_requests(ledger.run, id=as_id(request_id))), None)
            if request is None or (request.expires_at and request.expires_at <= timezone.now()):
                raise InputUnavailableError("That request has been answered or closed, or is not this run's.")
            ledger.of(request.task.run_id).close_request(request, checked_answer(request, answer), actor)

    def cancel(self, run_id: UUID | str, reason: str = "") -> bool:
        """True for the one call that ended the run. Its subagents end too, and no node can write afterwards."""
        with open_ledger(self._changeable(run_id)) as ledger:
            if was_active := ledger.is_active:
                ledger.finish(RunStatus.CANCELLED, error=reason)
            return was_active

    def stream(self, run_id: UUID | str, after: int = 0) -> ChunkStream:
        """The chunks after the cursor, old and then live, until the run ends. A bad cursor is refused right here."""
        run = self._get(run_id)
        if not 0 <= after <= run.last_sequence:
            raise InvalidArgumentError.for_fields({"after": [f"Expected a number from 0 to {run.last_sequence}."]})
        if after + 1 < run.first_sequence:
            raise gap(after, run.first_sequence)
        return ChunkStream(run.id, after)

    def runs(
        self,
        *,
        status: RunStatus | str | None = None,
        metadata: Mapping[str, Any] | None = None,
        page: int = 1,
        size: int = DEFAULT_SIZE,
        reader: Any = None,
        experiment_id: UUID | str | None = None,
    ) -> Page[RunSummary]:
        """The newest first. With a `reader`, without those that have worked on records for another user.

        The runs of an experiment are listed only by its `experiment_id`.
        """
        runs = Run.objects.filter(agent=self._name, experiment_id=as_id(experiment_id) if experiment_id else None)
        runs = queries.with_metadata(runs, metadata or {})
        if reader is not None:
            runs = runs.exclude(id__in=hidden_runs(reader))
        if status is not None:
            if status not in list(RunStatus):
                raise InvalidArgumentError.for_fields({"status": [f"Expected one of {', '.join(RunStatus)}."]})
            runs = runs.filter(status=status)
        return PageRequest.of(page, size).fetch(
            runs.defer("args", "result").order_by("-started_at", "id"), queries.summary_of
        )

    def trace(self, run_id: UUID | str, *, page: int = 1, size: int = DEFAULT_SIZE) -> Page[Step]:
        """The run's steps, in the order in which they started."""
        return PageRequest.of(page, size).fetch_together(queries.tasks_of(self._get(run_id, "id")), queries.steps_of)

    def nested_ops(
        self,
        run_id: UUID | str,
        *,
        step_id: UUID | str | None = None,
        type: str | None = None,
        page: int = 1,
        size: int = DEFAULT_SIZE,
    ) -> Page[NestedOp]:
        """Those of the whole run or of one step, oldest first."""
        operations = NestedOperation.objects.filter(task__run=self._get(run_id)).order_by("id")
        operations = operations.filter(task=as_id(step_id)) if step_id else operations
        operations = operations.filter(type=type) if type else operations
        return PageRequest.of(page, size).fetch_together(operations, queries.nested_ops_of)

    def _changeable(self, run_id: UUID | str) -> UUID:
        run = self._get(run_id, "id", "experiment_id")
        if run.experiment_id is None:
            refuse_in_experiment("answer or cancel a real run")
        return run.id

    def _get(self, run_id: UUID | str, *only: str) -> Run:
        runs = Run.objects.filter(id=as_id(run_id), agent=self._name)
        for run in runs.only(*only) if only else runs:
            return run
        raise UnknownRunError(f"The agent {self._name!r} has no run {run_id}.")

    def _no_such_agent(self) -> NotFoundError:
        return NotFoundError(f"There is no agent named {self._name!r}. Is its app in DYNMODEL_APPS?")


def find_run(run_id: UUID | str) -> RunState:
    """The state of a run of any agent. Raises UnknownRunError."""
    if (run := Run.objects.filter(id=as_id(run_id)).first()) is None:
        raise UnknownRunError(f"There is no run {run_id}.")
    return queries.state_of(run)


def _seconds(duration: timedelta | None) -> float | None:
    if not isinstance(duration, timedelta | None):
        raise InvalidArgumentError.for_fields({"max_wait": ["Expected a timedelta."]})
    return None if duration is None else duration.total_seconds()


def _require_no_transaction() -> None:
    if connection.in_atomic_block:
        raise GraphError("A run cannot be waited for inside a transaction, which hides it from the workers.")
