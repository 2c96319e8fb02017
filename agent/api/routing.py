from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from time import monotonic
from typing import Any
from uuid import UUID

from channels.db import database_sync_to_async
from django.db import DatabaseError
from django.urls import path

from agent.api.urls import AGENT_RUN, RUN
from agent.graph import AgentClient, Chunk, ChunkStream
from agent.graph.users import active_user
from agent.records.readers import require_readable
from agent.service import DynamicModelAgentService
from dynmodel.http.paging import require_integer
from dynmodel.http.revocation import RECHECK_SECONDS
from dynmodel.http.websockets import StreamConsumer


class RunEventsConsumer(StreamConsumer):
    def open_stream(self, user: Any, query: dict[str, str], **route: Any) -> AsyncIterator[Any]:
        after: Any = query.get("after", 0)
        return DynamicModelAgentService(actor=user).stream_events(after=after, **route)


class ChunksConsumer(StreamConsumer):
    def open_stream(self, user: Any, query: dict[str, str], **route: Any) -> AsyncIterator[Any]:
        after = require_integer("after", query.get("after", 0), 0)
        require_readable(user, route["run_id"])
        chunks = AgentClient(route["name"]).stream(route["run_id"], after)
        return _while_readable(user, route["run_id"], chunks)


async def _while_readable(user: Any, run_id: UUID, chunks: ChunkStream) -> AsyncIterator[Chunk]:
    """The run may read its first record while somebody is listening, and a superuser may cease to be one."""
    checked_at = monotonic()
    async with aclosing(aiter(chunks)) as stream:
        async for chunk in stream:
            if user.is_superuser and monotonic() - checked_at >= RECHECK_SECONDS:
                user = await database_sync_to_async(_as_of_now, thread_sensitive=False)(user)
                checked_at = monotonic()
            if not user.is_superuser:
                await database_sync_to_async(require_readable, thread_sensitive=False)(user, run_id)
            yield chunk


def _as_of_now(user: Any) -> Any:
    """While the database is away, or if the user is gone, it is for the gate to end the stream."""
    with suppress(DatabaseError):
        return active_user(str(user.pk), None) or user
    return user


urlpatterns = [
    path(f"ws/v1/{RUN}/events/", RunEventsConsumer.as_asgi()),
    path(f"ws/v1/{AGENT_RUN}/chunks/", ChunksConsumer.as_asgi()),
]
