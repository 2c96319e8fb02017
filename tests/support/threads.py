import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connections


def race(*calls):
    """Starts the calls together, each with a connection of its own. Returns what each returned or raised."""
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        try:
            return call()
        except Exception as error:
            return error
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(calls)) as executor:
        return list(executor.map(run, calls))


def collect(stream, until=lambda item: False, timeout=60):
    """An async stream's items, up to the first for which `until` holds."""

    async def read():
        items = []
        async for item in stream:
            items.append(item)
            if until(item):
                break
        return items

    return asyncio.run(asyncio.wait_for(read(), timeout))
