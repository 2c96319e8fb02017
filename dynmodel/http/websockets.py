"""The gate for websockets, and the consumer that sends a stream of messages through it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django import db
from django.conf import settings
from django.http.request import split_domain_port, validate_host
from pydantic_core import to_json

from dynmodel.errors import BusyError, DynmodelError
from dynmodel.http.credentials import Credential
from dynmodel.http.errors import STATUS_BY_CODE
from dynmodel.http.gate import can_read_model, model_refusal
from dynmodel.http.revocation import while_permitted

logger = logging.getLogger(__name__)


def _credential(scope: dict[str, Any]) -> Credential:
    """A cookie counts only when our own pages opened the socket."""
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    if not _is_own_origin(headers.get("origin", "").lower(), headers.get("host", "").lower()):
        headers.pop("cookie", None)
    return Credential.from_headers(headers)


def _is_own_origin(origin: str, host: str) -> bool:
    # The port counts: another program on this host gets our cookie sent along with its requests.
    try:
        same = bool(host) and urlsplit(origin).netloc == host
    except ValueError:
        return False
    allowed = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS) or settings.DEBUG
    return (same and allowed) or origin in settings.CSRF_TRUSTED_ORIGINS


class StreamConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    """Sends each item of `open_stream` as one JSON message, then closes.

    A caller who is not signed in is refused at the handshake, and so is everyone while the database is away. Any other
    refusal is one last message in the error shape, and the close code is then 4000 plus its HTTP status. That includes
    a caller who stops passing the gate.
    """

    # The stream listens to the channel layer by itself, and carries on when the layer is down.
    channel_layer_alias = ""
    _sending: asyncio.Task[None] | None = None

    def open_stream(self, user: Any, query: dict[str, str], **route: Any) -> AsyncIterator[Any]:
        """Runs in a thread, so it may query. It and its stream may raise DynmodelError."""
        raise NotImplementedError

    async def messages(self, credential: Credential, user: Any) -> AsyncIterator[Any]:
        """`open_stream`, for those who may read the model. A consumer with another gate replaces this."""
        stream = await database_sync_to_async(self._open, thread_sensitive=False)(user)
        return while_permitted(credential, stream)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.scope["query_string"].decode("latin-1")))

    async def connect(self) -> None:
        credential = _credential(self.scope)
        try:
            user = await database_sync_to_async(credential.user)()
        except db.Error as error:
            if not BusyError.instead_of(error):
                raise
            user = None
        if user is None:
            await self.close()
            return
        await self.accept()
        self._sending = asyncio.create_task(self._send_stream(credential, user))

    async def disconnect(self, code: int) -> None:
        if self._sending:
            self._sending.cancel()

    def _open(self, user: Any) -> AsyncIterator[Any]:
        if not can_read_model(user):
            raise model_refusal(user)
        return self.open_stream(user, self.query, **self.scope["url_route"]["kwargs"])

    async def _send_stream(self, credential: Credential, user: Any) -> None:
        code = 1000
        try:
            async for item in await self.messages(credential, user):
                await self.send(to_json(item).decode())
        except DynmodelError as error:
            await self.send(to_json(error.as_json()).decode())
            code = 4000 + STATUS_BY_CODE[error.code]
        except Exception:
            logger.exception("The stream at %s failed", self.scope["path"])
            code = 4500
        await self.close(code)


class NoSuchStream(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = ""

    async def connect(self) -> None:
        await self.close()
