"""The socket of an open page, and its address."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest
from django.urls import NoReverseMatch, get_script_prefix, path
from django.utils.http import urlencode

from dynmodel.admin.live.polling import news
from dynmodel.admin.live.watch import Watch
from dynmodel.admin.screens import access_of
from dynmodel.http.credentials import Credential
from dynmodel.http.routes import mount_point
from dynmodel.http.websockets import StreamConsumer
from dynmodel.records.queries import is_record_id
from dynmodel.storage.classes.entity_class import EntityClass

MAX_SHOWN = 2000
#: A change is logged a little before it commits, and a page reads its records a little before it is drawn.
_MARGIN_SECONDS = 5
#: An older page just reads again, which is cheaper than searching the log.
_MAX_AGE_SECONDS = 600
_PATH = "ws/v1/admin/records/"


def live_url(request: HttpRequest, entity_class: EntityClass) -> str:
    """For `watchRecords` in `live-records.js`. It is empty where the project serves no websockets."""
    if not isinstance(request, ASGIRequest):
        return ""
    try:
        address = f"{get_script_prefix()}{mount_point()}{_PATH}"
    except NoReverseMatch:
        return ""
    version, since = access_of(request).state.number, int(time.time()) - _MARGIN_SECONDS
    return f"{address}?{urlencode({'entity': entity_class.entity.uid, 'version': str(version), 'since': str(since)})}"


class RecordsConsumer(StreamConsumer):
    """The page may send the list of the ids that it shows."""

    _watch: Watch | None = None
    _shown: frozenset[int] = frozenset()

    async def messages(self, credential: Credential, user: Any) -> AsyncIterator[Any]:
        since, version = self._number("since"), self._number("version")
        start = datetime.fromtimestamp(since, UTC) if 0 <= time.time() - since < _MAX_AGE_SECONDS else None
        self._watch = Watch(credential, self.query.get("entity", ""), start, version, self._shown)
        return news(self._watch)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        with suppress(ValueError, RecursionError):
            if isinstance(keys := json.loads(text_data or ""), list):
                self._shown = frozenset(int(key) for key in keys[:MAX_SHOWN] if is_record_id(str(key)))
        if self._watch:
            self._watch.shown = self._shown

    def _number(self, name: str) -> int:
        text = self.query.get(name, "")
        return int(text) if is_record_id(text) else 0


urlpatterns = [path(_PATH, RecordsConsumer.as_asgi())]
