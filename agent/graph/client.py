"""Starts, watches, answers and cancels runs, from any process. Each call joins the caller's transaction."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from channels.db import database_sync_to_async
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent.graph.errors import ChunkGapError, InputUnavailableError, UnknownRunError
from agent.graph.ledger import Ledger, open_ledger
from agent.graph.models import ChunkRow, HumanInput, Run, Task
from agent.graph.notifications import listening
from agent.graph.topology import find_agent
from agent.graph.values import Chunk, PendingInput, RunState, RunStatus, as_json, as_text
from dynmodel.errors import InvalidArgumentError, NotFoundError

#: How long a reader goes without looking when no notification reaches it.
FALLBACK_POLL_SECONDS = 2
_CHUNKS_PER_READ = 200


class AgentClient:
    def __init__(self, agent_name: str) -> None:
        if (agent := find_agent(agent_name)) is None:
            raise NotFoundError(f"There is no agent named {agent_name!r}.")
        agent.check()
        self._name = agent_name

    def start(
        self,
        *args: Any,
        metadata: Mapping[str, Any] | None = None,
        run_id: UUID | None = None,
        timeout: timedelta | None = None,
        retained_chunks: int | None = None,
    ) -> UUID:
        """Queues a run and returns its id. Time spent waiting for a person does not count toward `timeout`."""
        with transaction.atomic():
            run = Run.objects.create(
                id=run_id or uuid4(),
                agent=self._name,
                metadata=as_json(dict(metadata or {})),
                retained_chunks=retained_chunks,
            )
            ledger = Ledger(run)
            ledger.start(args, timeout)
            ledger.save()
        return run.id

    def state(self, run_id: UUID) -> RunState:
        run = self._get(run_id)
        requests = _open_requests(run_id).order_by("asked_at") if RunStatus(run.status).is_active else ()
        return RunState(
            status=RunStatus(run.status),
            result=run.result,
            error=run.error or None,
            error_code=run.error_code or None,
            pending_inputs=tuple(PendingInput(request_id=each.id, prompt=each.prompt) for each in requests),
            first_sequence=run.first_sequence,
            last_sequence=run.last_sequence,
        )

    def answer(self, run_id: UUID, request_id: UUID, answer: str) -> None:
        """Raises InputUnavailableError unless the request is open, so of two answers exactly one counts."""
        self._get(run_id)
        with open_ledger(run_id) as ledger:
            request = _open_requests(run_id).select_related("task").filter(id=request_id).first()
            if request is None:
                raise InputUnavailableError("That request has been answered or closed, or is not this run's.")
            request.answer, request.answered_at = as_text(answer), timezone.now()
            request.save()
            ledger.dispatch(request.task)
            ledger.settle()

    def cancel(self, run_id: UUID, reason: str = "") -> bool:
        """True for the one call that ended the run. A node still at work can write nothing afterwards."""
        self._get(run_id)
        with open_ledger(run_id) as ledger:
            if was_active := ledger.is_active:
                ledger.finish(RunStatus.CANCELLED, error=reason)
            return was_active

    def stream(self, run_id: UUID, after: int = 0) -> AsyncIterator[Chunk]:
        """The chunks after the cursor, old and then live, until the run ends. A bad cursor is refused right here."""
        run = self._get(run_id)
        if not 0 <= after <= run.last_sequence:
            raise InvalidArgumentError.for_fields({"after": [f"Expected a number from 0 to {run.last_sequence}."]})
        if after + 1 < run.first_sequence:
            raise _gap(after, run.first_sequence)
        return self._follow(run_id, after)

    async def _follow(self, run_id: UUID, after: int) -> AsyncIterator[Chunk]:
        read = database_sync_to_async(self._read, thread_sensitive=False)
        async with listening(run_id) as changed:
            while True:
                changed.clear()
                run, chunks = await read(run_id, after)
                for chunk in chunks:
                    if chunk.sequence != after + 1:
                        raise _gap(after, chunk.sequence)
                    after = chunk.sequence
                    yield chunk
                if after < run.last_sequence:
                    continue
                if not RunStatus(run.status).is_active:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), FALLBACK_POLL_SECONDS)

    def _read(self, run_id: UUID, after: int) -> tuple[Run, list[Chunk]]:
        # The run is read first: if it has ended, then all its chunks are there to be read next.
        run = self._get(run_id)
        rows = ChunkRow.objects.filter(run_id=run_id, sequence__gt=after).order_by("sequence")
        chunks = [Chunk(**row) for row in rows.values("sequence", "occurred_at", "value")[:_CHUNKS_PER_READ]]
        if not chunks and after < run.last_sequence:
            raise _gap(after, run.last_sequence + 1)
        return run, chunks

    def _get(self, run_id: UUID) -> Run:
        run = Run.objects.filter(id=run_id, agent=self._name).first()
        if run is None:
            raise UnknownRunError(f"The agent {self._name!r} has no run {run_id}.")
        return run


def _open_requests(run_id: UUID) -> QuerySet[HumanInput]:
    return HumanInput.objects.filter(task__run_id=run_id, task__status=Task.Status.WAITING, answered_at=None)


def _gap(after: int, first: int) -> ChunkGapError:
    return ChunkGapError(f"What came after {after} is no longer kept. The stream now starts at {first}.")
