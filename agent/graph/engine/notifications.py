"""Tells readers to look at a run again. It carries no data, so a lost notification only delays them."""

import asyncio
import logging
import threading
from collections import Counter
from contextlib import suppress
from typing import Any, Self
from uuid import UUID

from channels.layers import InMemoryChannelLayer, get_channel_layer
from django.db import transaction

from agent.graph.engine.loops import background_loop

logger = logging.getLogger(__name__)

_SEND_TIMEOUT_SECONDS = 5
_RETRY_SECONDS = 1
_guard = threading.Lock()
#: For each group, the event loops of this process that listen to it.
_listening: dict[str, Counter[asyncio.AbstractEventLoop]] = {}


def _group(run_id: UUID) -> str:
    return f"dynmodel.run.{run_id.hex}"


def notify(*run_ids: UUID) -> None:
    """Sends after the commit, and never makes the caller wait or fail."""

    def send() -> None:
        for run_id in run_ids:
            _dispatch(_group(run_id))

    transaction.on_commit(send, robust=True)


def _dispatch(group: str) -> None:
    layer = get_channel_layer()
    if isinstance(layer, InMemoryChannelLayer):
        # Its queues wake a reader promptly only when they are fed from the reader's own loop.
        with _guard:
            loops = list(_listening.get(group, ()))
    else:
        loops = [background_loop("notifier")] if layer else []
    for loop in loops:
        asyncio.run_coroutine_threadsafe(_send(layer, group), loop)


async def _send(layer: Any, group: str) -> None:
    try:
        await asyncio.wait_for(layer.group_send(group, {"type": "look.again"}), _SEND_TIMEOUT_SECONDS)
    except Exception as error:
        logger.info("The channel layer dropped a notification: %r", error)


class Listener:
    """While its block lasts, `changed` is set whenever the run may have changed.

    It is no generator, since a loop that ends closes all of those at once, inner and outer alike.
    """

    def __init__(self, run_id: UUID) -> None:
        self._group, self.changed = _group(run_id), asyncio.Event()

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        with _guard:
            _listening.setdefault(self._group, Counter())[self._loop] += 1
        self._relay = asyncio.create_task(_relay(self._group, self.changed))
        return self

    async def __aexit__(self, *exception: object) -> None:
        with _guard:
            _listening[self._group] -= Counter([self._loop])
            if not _listening[self._group]:
                del _listening[self._group]
        if self._relay.cancel():
            await asyncio.wait([self._relay], timeout=_SEND_TIMEOUT_SECONDS)


async def _relay(group: str, changed: asyncio.Event) -> None:
    """Subscribes again and again until the layer is back. Meanwhile the reader's own polls find what is new."""
    layer, task = get_channel_layer(), asyncio.current_task()
    if layer is None or task is None:
        return
    level = logging.WARNING
    # The Redis client can swallow a cancellation that arrives while it connects.
    while not task.cancelling():
        try:
            await _subscribe(layer, group, changed, task)
        except Exception as error:
            logger.log(level, "The channel layer is unavailable, so a stream polls until it is back: %r", error)
            level = logging.DEBUG
            if not task.cancelling():
                await asyncio.sleep(_RETRY_SECONDS)


async def _subscribe(layer: Any, group: str, changed: asyncio.Event, task: asyncio.Task[Any]) -> None:
    if not isinstance(layer, InMemoryChannelLayer):
        # The Redis layer never frees a channel that it failed to open, so something harmless goes first.
        await layer.group_send("dynmodel.nobody", {"type": "look.again"})
    channel = await layer.new_channel()
    try:
        await layer.group_add(group, channel)
        while not task.cancelling():
            # Set first for what happened before the subscription, and then for each notification.
            changed.set()
            await layer.receive(channel)
    finally:
        with suppress(Exception):
            await asyncio.wait_for(layer.group_discard(group, channel), _SEND_TIMEOUT_SECONDS)
