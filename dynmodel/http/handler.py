"""Django's ASGI handler, with fewer changes of thread."""

from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.base import BaseHandler


class OneThreadHandler(ASGIHandler):
    """Runs the middleware and the view in one go, in the request's thread.

    Django's own returns to the event loop between middleware, view and rendering, which pays only for views that are
    coroutines. Ours are not. Those of other apps still work, and so does a response that streams from one.
    """

    def __init__(self) -> None:
        BaseHandler.__init__(self)
        self.load_middleware(is_async=False)

    async def get_response_async(self, request: Any) -> Any:
        return await sync_to_async(self.get_response)(request)
