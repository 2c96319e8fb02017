"""Django's ASGI handler, with fewer changes of thread."""

import asyncio
from contextlib import ExitStack
from typing import IO, Any

from asgiref.sync import sync_to_async
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.core.handlers.base import BaseHandler
from django.db import connections
from django.http import FileResponse, HttpResponseBase
from django.urls import set_script_prefix


class OneThreadHandler(ASGIHandler):
    """Runs a request's signals, its middleware and its view in one go, in the request's thread.

    Django's own returns to the event loop between them, which pays only for views that are coroutines. Ours are not.
    Those of other apps still work, and so does a response that streams from one.
    """

    def __init__(self) -> None:
        BaseHandler.__init__(self)
        self.load_middleware(is_async=False)
        self._respond_in_thread = sync_to_async(self._respond)

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        # Closed in the request's thread, so never under a view that is still at work.
        resources = ExitStack()
        resources.enter_context(body)
        is_closed = False

        async def answer() -> None:
            nonlocal is_closed
            response = await self._respond_in_thread(scope, body, resources)
            is_closed = not response.streaming
            await self.send_response(response, send)

        answering, listening = asyncio.create_task(answer()), asyncio.create_task(receive())
        # The only message that can follow the body says that the client has gone.
        listening.add_done_callback(lambda _: answering.cancel())
        try:
            await answering
        except asyncio.CancelledError:
            if not listening.done():
                raise
        finally:
            listening.cancel()
            if not is_closed:
                await sync_to_async(resources.close)()

    def _respond(self, scope: Any, body: IO[bytes], resources: ExitStack) -> HttpResponseBase:
        """Unless the response streams, it is closed on return, which gives back the database connections."""
        set_script_prefix(get_script_prefix(scope))
        signals.request_started.send(sender=type(self), scope=scope)
        resources.callback(_drop_open_transactions)
        try:
            request, refusal = self.create_request(scope, body)
            response: Any = refusal if request is None else self.get_response(request)
        except BaseException:
            # A view that is a coroutine is cancelled when its client hangs up, and leaves no response to close.
            signals.request_finished.send(sender=type(self))
            raise
        response._handler_class = type(self)
        if isinstance(response, FileResponse):
            response.block_size = self.chunk_size
        resources.callback(response.close)
        if not response.streaming:
            resources.close()
        return response  # type: ignore[no-any-return]


def _drop_open_transactions() -> None:
    """A wrapper that a view has left inside `atomic` would fail every later request of this thread."""
    for connection in connections.all(initialized_only=True):
        if connection.in_atomic_block:
            connection.close()
            del connections[connection.alias]
