"""Daphne takes in a whole body before any view sees it. These classes stop those that no view would accept."""

import asyncio
import logging
from typing import Any

from channels.db import database_sync_to_async
from daphne.http_protocol import HTTPFactory, WebRequest

from dynmodel.conf import is_standalone
from dynmodel.errors import BusyError, DynmodelError, TooLargeError
from dynmodel.http.credentials import Credential, NotAuthenticatedError
from dynmodel.http.errors import error_response
from dynmodel.http.limits import MAX_BODY_BYTES
from dynmodel.transfer.limits import MAX_IMPORT_BYTES

logger = logging.getLogger(__name__)

#: Many clients read no answer until they have sent everything, so that is taken in for a while and dropped.
_LINGER_SECONDS = 20


class _LimitedRequest(WebRequest):  # type: ignore[misc]
    """Judged by its declared length, or if it is chunked by what has come so far."""

    _received = 0
    _is_chunked = _is_refused = _is_complete = False
    _sign_in: asyncio.Task[None] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Twisted would parse each form in memory and on the event loop, and nothing reads the result.
        self._parsePOSTFormSubmission = False

    def gotLength(self, length: int | None) -> None:  # noqa: N802
        super().gotLength(length)
        self._is_chunked = length is None
        self._judge(length or 0)

    def handleContentChunk(self, data: bytes) -> None:  # noqa: N802
        self._received += len(data)
        self._judge(self._received)
        if not self._is_refused:
            super().handleContentChunk(data)

    def process(self) -> None:
        if self._is_refused:
            return
        self._is_complete = True
        if self._is_chunked:
            # Django takes a body with no length for an empty one.
            self.requestHeaders.removeHeader("Transfer-Encoding")
            self.requestHeaders.setRawHeaders("Content-Length", [str(self._received)])
        super().process()

    def _judge(self, size: int) -> None:
        if size <= MAX_BODY_BYTES or self._is_refused:
            return
        if size > MAX_IMPORT_BYTES + MAX_BODY_BYTES:
            self._refuse(TooLargeError(f"An upload may have {MAX_IMPORT_BYTES // 10**6} MB at most."))
        elif self._sign_in or not is_standalone():
            # What a host project's own views take, and from whom, is not known here.
            return
        elif not self._header("content-type").lower().startswith("multipart/form-data"):
            self._refuse(TooLargeError(f"A request body may have {MAX_BODY_BYTES:,} bytes at most."))
        else:
            self.channel.transport.pauseProducing()
            self._sign_in = asyncio.get_event_loop().create_task(self._require_user(self.channel.transport))

    async def _require_user(self, transport: Any) -> None:
        credential = Credential.from_headers({name: self._header(name) for name in ("authorization", "cookie")})
        try:
            if await database_sync_to_async(credential.user, thread_sensitive=False)() is None:
                self._refuse(NotAuthenticatedError(f"Sign in to upload more than {MAX_BODY_BYTES:,} bytes."))
        except Exception:
            logger.exception("The sender of an upload could not be checked")
            self._refuse(BusyError("The upload could not be checked, and nothing was changed. Try again in a moment."))
        transport.resumeProducing()

    def _header(self, name: str) -> str:
        return b"; ".join(self.requestHeaders.getRawHeaders(name.encode(), [])).decode("latin-1")

    def _refuse(self, error: DynmodelError) -> None:
        if self._is_refused or self._is_complete or self.channel is None:
            return
        self._is_refused = True
        response, transport = error_response(error), self.channel.transport
        response.headers["Content-Length"], response.headers["Connection"] = len(response.content), "close"
        transport.write(f"HTTP/1.1 {response.status_code} {response.reason_phrase}\r\n".encode() + bytes(response))
        self.requestHeaders.removeHeader("Expect")
        self.channel.dataReceived = lambda data: None
        asyncio.get_event_loop().call_later(_LINGER_SECONDS, transport.loseConnection)


class LimitingFactory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, address: Any) -> Any:  # noqa: N802
        protocol = super().buildProtocol(address)
        protocol.requestFactory = _LimitedRequest
        return protocol
