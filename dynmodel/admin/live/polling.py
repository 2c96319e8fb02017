"""One task in each process reads the log for all its open pages.

So a write does nothing for them, and a change from any process is found, with or without a channel layer.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection
from contextvars import Context

from channels.db import database_sync_to_async
from django import db
from django.db.models import Max

from dynmodel.admin.live.watch import Watch
from dynmodel.errors import DynmodelError
from dynmodel.http.credentials import users_of
from dynmodel.http.revocation import RECHECK_SECONDS
from dynmodel.records.changelog.horizon import settled_sequence
from dynmodel.records.models import Change
from dynmodel.storage.state import current_state

logger = logging.getLogger(__name__)

POLL_SECONDS = 1

#: Whether a page should read again, or why its stream ends.
Finding = bool | Exception


def poll(watches: Collection[Watch], *, recheck: bool = False) -> dict[Watch, Finding]:
    """Looks only for the pages whose entities have been written, or with `recheck` for all."""
    if (settled := settled_sequence()) is None:
        settled = Change.objects.aggregate(last=Max("id"))["last"] or 0
    oldest = min((each.after for each in watches if each.sources), default=settled)
    written = set(Change.objects.filter(id__gt=oldest).values_list("entity", flat=True).distinct())
    due = {each for each in watches if recheck or not each.sources or each.sources & written}
    for each in set(watches) - due:
        each.after = settled
    if not due:
        return {}
    state, users, found = current_state(), users_of({each.credential for each in due}), dict[Watch, Finding]()
    for each in due:
        try:
            found[each] = each.look(users.get(each.credential), state, settled)
        except DynmodelError as refusal:
            found[each] = refusal
        except db.Error as error:
            # A publish may have overtaken the query. The page's position has not moved, so it misses nothing.
            logger.info("The log could not be read for an open page: %r", error)
    return found


class _Poller:
    def __init__(self) -> None:
        self.pages: dict[Watch, asyncio.Queue[Finding]] = {}
        # It outlives the request that starts it, and must not share that one's thread or connection.
        self.task = asyncio.create_task(self._run(), context=Context())

    async def _run(self) -> None:
        rechecked = time.monotonic()
        while self.pages:
            pages, now = dict(self.pages), time.monotonic()
            recheck = now - rechecked >= RECHECK_SECONDS
            rechecked = now if recheck else rechecked
            try:
                found = await database_sync_to_async(poll, thread_sensitive=False)(pages, recheck=recheck)
            except db.Error as error:
                logger.info("The log could not be read for the open pages: %r", error)
                found = {}
            except Exception as error:
                found = dict.fromkeys(pages, error)
            for watch, finding in found.items():
                if isinstance(finding, Exception) or (finding and pages[watch].empty()):
                    pages[watch].put_nowait(finding)
            await asyncio.sleep(POLL_SECONDS)


_pollers: dict[asyncio.AbstractEventLoop, _Poller] = {}


async def news(watch: Watch) -> AsyncIterator[dict[str, str]]:
    """A message whenever the page should read again. Raises DynmodelError once its user may not."""
    loop = asyncio.get_running_loop()
    poller = _pollers[loop] = _pollers.get(loop) or _Poller()
    findings = poller.pages[watch] = asyncio.Queue()
    try:
        while not isinstance(finding := await findings.get(), Exception):
            yield {"type": "changed"}
        raise finding
    finally:
        del poller.pages[watch]
        if not poller.pages:
            _pollers.pop(loop).task.cancel()
