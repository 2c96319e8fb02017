"""Tells a view's thread that its client has gone, and gives back its connections however the request ends."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections

from dynmodel.http.handler import OneThreadHandler

#: Set once nobody waits for the current request's answer. None under WSGI, which cannot tell.
client_gone: ContextVar[threading.Event | None] = ContextVar("dynmodel_client_gone", default=None)

#: The event loop keeps only weak references to its tasks.
_cleanups: set[asyncio.Task[None]] = set()

_MAX_IDLE_THREADS = 16
_idle: list[ThreadPoolExecutor] = []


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
        with _thread(reused=isinstance(application, OneThreadHandler)) as executor:
            async with ThreadSensitiveContext(executor=executor):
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


@contextmanager
def _thread(*, reused: bool) -> Iterator[ThreadPoolExecutor | None]:
    """Starting a thread, and Django's database wrapper in it, would cost a tenth of a simple request.

    A host's own application gets a new one, as it does without us.
    """
    if not reused:
        yield None
        return
    executor = _idle.pop() if _idle else ThreadPoolExecutor(1, "dynmodel-request")
    # After an error it may still be busy, and then ends as soon as it is free.
    is_free = False
    try:
        yield executor
        is_free = True
    finally:
        if is_free and len(_idle) < _MAX_IDLE_THREADS:
            _idle.append(executor)
        else:
            executor.shutdown(wait=False)
