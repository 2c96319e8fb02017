from collections.abc import AsyncIterator
from typing import Any

from django.urls import path

from agent.api.urls import RUN
from agent.service import DynamicModelAgentService
from dynmodel.http.websockets import StreamConsumer

__all__ = ["websocket_urlpatterns"]


class RunEventsConsumer(StreamConsumer):
    def open_stream(self, user: Any, query: dict[str, str], **route: Any) -> AsyncIterator[Any]:
        after: Any = query.get("after", 0)
        return DynamicModelAgentService(actor=user).stream_events(after=after, **route)


websocket_urlpatterns = [path(f"ws/v1/{RUN}/events/", RunEventsConsumer.as_asgi())]
