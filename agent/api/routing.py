from collections.abc import AsyncIterator
from typing import Any

from django.urls import path

from agent.api.urls import AGENT_RUN, RUN
from agent.graph import AgentClient
from agent.service import DynamicModelAgentService
from dynmodel.http.paging import require_integer
from dynmodel.http.websockets import StreamConsumer


class RunEventsConsumer(StreamConsumer):
    def open_stream(self, user: Any, query: dict[str, str], **route: Any) -> AsyncIterator[Any]:
        after: Any = query.get("after", 0)
        return DynamicModelAgentService(actor=user).stream_events(after=after, **route)


class ChunksConsumer(StreamConsumer):
    def open_stream(self, user: Any, query: dict[str, str], **route: Any) -> AsyncIterator[Any]:
        after = require_integer("after", query.get("after", 0), 0)
        return AgentClient(route["name"]).stream(route["run_id"], after)


urlpatterns = [
    path(f"ws/v1/{RUN}/events/", RunEventsConsumer.as_asgi()),
    path(f"ws/v1/{AGENT_RUN}/chunks/", ChunksConsumer.as_asgi()),
]
