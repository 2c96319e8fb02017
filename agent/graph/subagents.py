"""Lets a node run other agents. Waiting for one holds no thread."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q

from agent.graph.definition import Agent
from agent.graph.encoding import as_json, digest, excerpt, millis
from agent.graph.engine.attempt import fenced
from agent.graph.engine.ledger import Ledger
from agent.graph.engine.starting import start_run
from agent.graph.errors import GraphError, NodeError
from agent.graph.models import Run, Task
from agent.graph.queries import as_id, result_of
from agent.graph.replay.journal import STARTING, Journal
from agent.graph.results import NestedOpType, RunStatus

MAX_DEPTH = 20


class SubagentClient:
    """Its runs inherit the metadata of the node's run, show their questions on it, and are cancelled with it."""

    def __init__(self, agent: Agent, journal: Journal) -> None:
        self._agent, self._journal = agent, journal

    def invoke(self, *args: Any, metadata: Mapping[str, Any] | None = None, timeout: timedelta | None = None) -> Any:
        self._journal.require_can_wait("invoke")
        return self.result(self.start(*args, metadata=metadata, timeout=timeout))

    def start(self, *args: Any, metadata: Mapping[str, Any] | None = None, timeout: timedelta | None = None) -> UUID:
        task = self._journal.task

        def start(ledger: Ledger) -> str:
            parent = ledger.run
            if len(parent.ancestors) >= MAX_DEPTH:
                raise NodeError(f"Subagents may be nested {MAX_DEPTH} deep at most.", code="DEPTH_LIMIT")
            child = start_run(
                self._agent,
                args,
                {**parent.metadata, **(metadata or {})},
                timeout,
                ledger.family,
                root_id=parent.root_id or parent.id,
                ancestors=[*parent.ancestors, str(parent.id)],
                started_by=task.id,
            ).run
            info = {"agent": child.agent, "run_id": child.id, "args": excerpt(child.args)}
            ledger.add_nested_op(task, NestedOpType.AGENT_CALL, millis(), millis(), info)
            return str(child.id)

        return UUID(self._journal.write(f"{STARTING} {self._agent.name!r}", start, digest(as_json(args))))

    def result(self, run_id: UUID | str) -> Any:
        """Raises RunFailedError. Until the run has ended, the node is left here, and it then runs again."""
        journal = self._journal
        journal.require_can_wait("result")

        def ended_or_awaited() -> Run | None:
            with fenced(journal.task) as ledger:
                if not (child := self._child(ledger, run_id)).is_active:
                    return child.run
                journal.require_all_replayed(f"waiting for the agent {self._agent.name!r}")
                journal.set_aside(ledger, Task.Status.WAITING_FOR_AGENT, awaited_run_id=child.run.id)
                return None

        return result_of(journal.attempt.exclusively(ended_or_awaited) or journal.leave())

    def cancel(self, run_id: UUID | str, reason: str = "") -> bool:
        def cancel(ledger: Ledger) -> bool:
            child = self._child(ledger, run_id)
            if was_active := child.is_active:
                child.finish(RunStatus.CANCELLED, error=reason)
            return was_active

        return bool(self._journal.write(f"cancelling the run {run_id}", cancel))

    def _child(self, ledger: Ledger, run_id: UUID | str) -> Ledger:
        family = Run.objects.filter(root=ledger.run.root_id or ledger.run.id, agent=self._agent.name)
        found = family.filter(Q(id=as_id(run_id)) | Q(original_id=as_id(run_id))).only("ancestors").first()
        if found is None or found.parent_id != ledger.run.id:
            raise GraphError(f"This run has started no run {run_id} of {self._agent.name!r}.")
        return ledger.of(found.id)
