"""A run's events in the format that a browser's `EventSource` reads."""

import asyncio
from collections.abc import AsyncIterator

from pydantic_core import to_json

from agent.service import AgentEvent
from dynmodel.errors import DynmodelError

#: Proxies close a connection that stays silent, commonly after a minute, and a plan may wait for much longer.
KEEP_ALIVE_SECONDS = 15


async def server_sent(events: AsyncIterator[AgentEvent]) -> AsyncIterator[bytes]:
    # A comment, so that the headers go out even when the next event is a long way off.
    yield b": open\n\n"
    while True:
        coming = asyncio.ensure_future(anext(events, None))
        try:
            while not (await asyncio.wait([coming], timeout=KEEP_ALIVE_SECONDS))[0]:
                yield b": keep-alive\n\n"
            if (event := coming.result()) is None:
                return
        except DynmodelError as error:
            yield b"data: %s\n\n" % to_json(error.as_json())
            return
        finally:
            if coming.cancel():
                await asyncio.wait([coming])
        yield b"id: %d\ndata: %s\n\n" % (event.sequence, to_json(event))
