"""Ends the streams of callers who no longer pass the gate.

The rows are asked, since a token, a session or a permission can go in any process and with no signal. One round
serves all the streams of an event loop, and looks at each credential and each user once.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import contextmanager
from contextvars import Context
from typing import Any, TypeVar

from channels.db import database_sync_to_async
from django import db

from dynmodel.http.credentials import Credential, NotAuthenticatedError, users_of
from dynmodel.http.gate import can_read_model, model_refusal
from dynmodel.tokens.scopes import scope_of

logger = logging.getLogger(__name__)

T = TypeVar("T")

RECHECK_SECONDS = 3
_CLEANUP_SECONDS = 5
_END: Any = object()


async def while_permitted(credential: Credential, stream: AsyncIterator[T]) -> AsyncIterator[T]:
    """The items of `stream`. Raises DynmodelError once the credential fails the gate, even if no item comes."""
    step: asyncio.Future[T] | None = None
    try:
        with _watched(credential) as refusal:
            while True:
                step = asyncio.ensure_future(anext(stream, _END))
                either: list[asyncio.Future[Any]] = [step, refusal]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                if refusal.done():
                    raise refusal.result()
                if (item := step.result()) is _END:
                    return
                yield item
    finally:
        if step and step.cancel():
            await asyncio.wait([step], timeout=_CLEANUP_SECONDS)


def refusals(credentials: Collection[Credential]) -> dict[Credential, Exception]:
    users = users_of(credentials)
    # The users of two tokens are equal even if their scopes differ.
    callers = {each: (user, scope_of(user)) for each, user in users.items()}
    passing = {caller for caller in set(callers.values()) if can_read_model(caller[0])}
    return {
        each: model_refusal(users[each]) if each in users else NotAuthenticatedError("You are no longer signed in.")
        for each in credentials
        if callers.get(each) not in passing
    }


class _Watcher:
    def __init__(self) -> None:
        self.streams: dict[asyncio.Future[Exception], Credential] = {}
        # It outlives the request that starts it, and must not share that one's thread or connection.
        self.task = asyncio.create_task(self._watch(), context=Context())

    async def _watch(self) -> None:
        while self.streams:
            await asyncio.sleep(RECHECK_SECONDS)
            streams = dict(self.streams)
            credentials = set(streams.values())
            try:
                found = await database_sync_to_async(refusals, thread_sensitive=False)(credentials)
            except db.Error as error:
                # No stream can read anything meanwhile either.
                logger.info("The open streams' credentials could not be checked: %r", error)
                continue
            except Exception as error:
                found = dict.fromkeys(credentials, error)
            for refusal, credential in streams.items():
                if credential in found and not refusal.done():
                    refusal.set_result(found[credential])


_watchers: dict[asyncio.AbstractEventLoop, _Watcher] = {}


@contextmanager
def _watched(credential: Credential) -> Iterator[asyncio.Future[Exception]]:
    loop = asyncio.get_running_loop()
    watcher = _watchers[loop] = _watchers.get(loop) or _Watcher()
    refusal: asyncio.Future[Exception] = loop.create_future()
    watcher.streams[refusal] = credential
    try:
        yield refusal
    finally:
        del watcher.streams[refusal]
        if not watcher.streams:
            _watchers.pop(loop).task.cancel()
