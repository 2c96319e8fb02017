"""Follows a run from any process. The rows are the truth, and a notification only says when to look."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TypeVar
from uuid import UUID

from channels.db import database_sync_to_async
from django import db

from agent.graph.engine.notifications import Listener
from agent.graph.engine.slots import wait_for_local_task
from agent.graph.errors import ChunkGapError, UnknownRunError
from agent.graph.models import ChunkRow, Run
from agent.graph.results import ACTIVE, Chunk
from dynmodel.errors import BusyError

T = TypeVar("T")

#: How long a reader goes without looking when no notification reaches it. It starts short, and doubles.
FALLBACK_POLL_SECONDS = 0.25, 2
_OUTAGE_PAUSE_SECONDS = 1
_LOCAL_WAIT_SECONDS = 0.1
_CHUNKS_PER_READ = 200

_coming_reads: dict[tuple[object, UUID, int], asyncio.Task[tuple[Run, list[Chunk]]]] = {}


class _Looks(Listener):
    _pause: float | None = None

    async def next(self) -> None:
        """Returns at once the first time, and then whenever the run may have changed."""
        shortest, longest = FALLBACK_POLL_SECONDS
        if self._pause is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.changed.wait(), self._pause)
        self._pause = shortest if self._pause is None else min(self._pause * 2, longest)
        self.changed.clear()


async def _patiently(read: Callable[[], T]) -> T:
    """Reads in a thread, and waits out a database that is away: the run will go on when it is back."""
    while True:
        try:
            return await database_sync_to_async(read, thread_sensitive=False)()  # type: ignore[no-any-return]
        except db.Error as error:
            if not BusyError.instead_of(error):
                raise
        await asyncio.sleep(_OUTAGE_PAUSE_SECONDS)


def wait_for(run_id: UUID, look: Callable[[], T | None], seconds: float | None) -> T:
    """Blocks until `look` finds something. Raises TimeoutError."""

    async def watch() -> T:
        async with asyncio.timeout(seconds), _Looks(run_id) as looks:
            while True:
                await looks.next()
                if found := await _patiently(look):
                    return found

    # Most runs that have just started in this process end sooner than a subscription is made.
    wait_for_local_task(run_id, _LOCAL_WAIT_SECONDS if seconds is None else min(max(seconds, 0), _LOCAL_WAIT_SECONDS))
    try:
        return look() or asyncio.run(watch())
    except TimeoutError:
        raise TimeoutError(f"The run {run_id} is still going after {seconds:g} seconds. Is a worker running?") from None


class ChunkStream:
    """A run's chunks after a cursor, old and then live, until the run ends. Use `for` or `async for`."""

    def __init__(self, run_id: UUID, after: int) -> None:
        self._run_id = run_id
        self._chunks = self._follow(after)

    def __aiter__(self) -> AsyncGenerator[Chunk, None]:
        return self._chunks

    async def __anext__(self) -> Chunk:
        return await anext(self._chunks)

    def __iter__(self) -> Iterator[Chunk]:
        async def step() -> Chunk | None:
            return await anext(self._chunks, None)

        # The loop runs only between chunks, and in another thread, so that the caller's code may query.
        with ThreadPoolExecutor(1) as thread:
            runner = asyncio.Runner()
            try:
                while chunk := thread.submit(runner.run, step()).result():
                    yield chunk
            finally:
                thread.submit(runner.close).result()

    async def _follow(self, after: int) -> AsyncGenerator[Chunk, None]:
        async with _Looks(self._run_id) as looks:
            while True:
                await looks.next()
                while True:
                    run, chunks = await _read_together(self._run_id, after)
                    for chunk in chunks:
                        if chunk.sequence != after + 1:
                            raise gap(after, chunk.sequence)
                        after = chunk.sequence
                        yield chunk
                    if after >= run.last_sequence:
                        break
                if run.status not in ACTIVE:
                    return


async def _read_together(run_id: UUID, after: int) -> tuple[Run, list[Chunk]]:
    """Streams that one notification has woken share a read. None joins one that has begun, which may be too old."""
    key = asyncio.get_running_loop(), run_id, after

    async def read() -> tuple[Run, list[Chunk]]:
        try:
            await asyncio.sleep(0)
        finally:
            del _coming_reads[key]
        return await _patiently(partial(_read, run_id, after))

    if key not in _coming_reads:
        _coming_reads[key] = asyncio.create_task(read())
        # All its streams may have left by the time that it fails.
        _coming_reads[key].add_done_callback(lambda task: task.cancelled() or task.exception())
    run, chunks = await asyncio.shield(_coming_reads[key])
    return run, [replace(chunk, value=deepcopy(chunk.value)) for chunk in chunks]


def _read(run_id: UUID, after: int) -> tuple[Run, list[Chunk]]:
    # The run is read first: if it has ended, then all its chunks are there to be read next.
    run = Run.objects.only("status", "last_sequence").filter(id=run_id).first()
    if run is None:
        raise UnknownRunError(f"There is no run {run_id}.")
    if after >= run.last_sequence:
        return run, []
    rows = ChunkRow.objects.filter(run=run, sequence__gt=after).order_by("sequence")[:_CHUNKS_PER_READ]
    chunks = [Chunk(**row) for row in rows.values("sequence", "occurred_at", "value", "node", "step_id", "reset_from")]
    if not chunks:
        raise gap(after, run.last_sequence + 1)
    return run, chunks


def gap(after: int, first: int) -> ChunkGapError:
    return ChunkGapError(f"What came after {after} is no longer kept. The stream now starts at {first}.")
