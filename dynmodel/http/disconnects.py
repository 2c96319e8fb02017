"""Tells a view's thread that its client has gone, and gives back its connections however the request ends."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections

#: Set once nobody waits for the current request's answer. None under WSGI, which cannot tell.
client_gone: ContextVar[threading.Event | None] = ContextVar("dynmodel_client_gone", default=None)

#: The event loop keeps only weak references to its tasks.
_cleanups: set[asyncio.Task[None]] = set()


async def serve_http(application: Callable[..., Awaitable[None]], scope: Any, receive: Any, send: Any) -> None:
    """Calls `application` for one request.

    Django closes a request's connections as its last step. It never gets there if a streamed response raises, or if
    the server cancels it, as Daphne does ten seconds after the client has left. A pool would lose them for good.
    """
    gone = threading.Event()

    async def watch() -> Any:
        message = await receive()
        if message["type"] == "http.disconnect":
            gone.set()
        return message

    token = client_gone.set(gone)
    try:
        # Django joins this context, so the cleanup runs in the view's thread, once the view has returned.
        async with ThreadSensitiveContext():
            try:
                await application(scope, watch, send)
            except BaseException:
                gone.set()
                _cleanups.add(cleanup := asyncio.create_task(sync_to_async(connections.close_all)()))
                cleanup.add_done_callback(_cleanups.discard)
                await asyncio.shield(cleanup)
                raise
    finally:
        client_gone.reset(token)
