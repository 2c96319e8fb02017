"""Daphne takes in a whole body before any view sees it. These classes stop those that no view would accept.

They also give a reason for an address or headers that are too long, where Twisted would just hang up.
"""

import asyncio
import logging
import re
from typing import Any, cast

from channels.db import database_sync_to_async
from daphne.http_protocol import HTTPFactory, WebRequest
from django.http import HttpResponse
from twisted.web.http import HTTPChannel

from dynmodel.api.uploads import UploadParser
from dynmodel.conf import is_standalone
from dynmodel.errors import BusyError, DynmodelError, TooLargeError
from dynmodel.http.cors import cors_headers
from dynmodel.http.credentials import Credential, NotAuthenticatedError
from dynmodel.http.errors import error_response, text_page
from dynmodel.http.limits import MAX_BODY_BYTES, MAX_HEAD_BYTES, MAX_HEADERS
from dynmodel.http.routes import API_PATH
from dynmodel.storage.classes.fields import APP_LABEL
from dynmodel.storage.files import MAX_FILE_BYTES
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
        # What a host project's own views take, and from whom, is not known here.
        if is_standalone() and not self._header("content-type").lower().startswith("multipart/form-data"):
            self._refuse(TooLargeError(f"A request body may have {MAX_BODY_BYTES:,} bytes at most."))
        elif size > MAX_IMPORT_BYTES + MAX_BODY_BYTES:
            self._refuse(_upload_refusal(self.channel.address))
        elif is_standalone() and not self._sign_in:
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
        self.requestHeaders.removeHeader("Expect")
        self.channel.refuse(error, origin=self._header("origin"))


def _upload_refusal(address: str) -> TooLargeError:
    """Names the limit of the view that the upload was meant for."""
    file, whole = MAX_FILE_BYTES // 10**6, MAX_IMPORT_BYTES // 10**6
    if f"/{API_PATH}data/" in address:
        return UploadParser().refusal()
    if re.search(f"/{APP_LABEL}/[^/]+/(?!import/)", address):
        return TooLargeError(f"A file may have {file} MB at most, and the files of one form {whole} MB together.")
    return TooLargeError(f"An upload may have {whole} MB at most.")


class _LimitedChannel(HTTPChannel):
    """One connection. It counts a request's lines as Twisted does, and gets to each limit first."""

    MAX_LENGTH = totalHeadersSize = MAX_HEAD_BYTES  # noqa: N815
    maxHeaders = MAX_HEADERS  # noqa: N815

    #: Of the request that is being read, without its query. Twisted tells a request only once its body has come.
    address = ""
    _lines = _bytes = 0
    _is_refused = False

    def dataReceived(self, data: bytes) -> None:  # noqa: N802
        if not self._is_refused:
            super().dataReceived(data)  # type: ignore[no-untyped-call]

    def lineReceived(self, line: bytes) -> None:  # noqa: N802
        if self._is_refused:
            return
        self._count(line)
        if self._bytes > MAX_HEAD_BYTES:
            self._refuse_length()
        elif self._lines > MAX_HEADERS + 1:
            self.refuse(TooLargeError(f"A request may have {MAX_HEADERS} headers at most."), 431)
        else:
            if not line:
                self._lines = self._bytes = 0
            super().lineReceived(line)  # type: ignore[no-untyped-call]

    def lineLengthExceeded(self, line: bytes) -> None:  # noqa: N802
        self._count(line)
        self._refuse_length()

    def _count(self, line: bytes) -> None:
        if line and not self._lines:
            self.address = line.partition(b" ")[2].partition(b" ")[0].partition(b"?")[0].decode("latin-1")
        self._lines += bool(line)
        self._bytes += len(line)

    def _refuse_length(self) -> None:
        error = TooLargeError(f"A request's address and headers may have {MAX_HEAD_BYTES:,} bytes at most, together.")
        self.refuse(error, 414 if self._lines == 1 else 431)

    def refuse(self, error: DynmodelError, status: int | None = None, origin: str = "") -> None:
        """Answers at once, and drops whatever else the client sends."""
        if self._is_refused:
            return
        self._is_refused, transport = True, cast(Any, self.transport)
        response: HttpResponse = error_response(error)
        response.status_code = status or response.status_code
        if self.address.startswith("/admin/"):
            response = text_page(error.message, response.status_code)
        response.headers["Content-Length"], response.headers["Connection"] = len(response.content), "close"
        for name, value in cors_headers(self.address, origin).items():
            response.headers[name] = value
        transport.write(f"HTTP/1.1 {response.status_code} {response.reason_phrase}\r\n".encode() + bytes(response))
        asyncio.get_event_loop().call_later(_LINGER_SECONDS, transport.loseConnection)


class LimitingFactory(HTTPFactory):  # type: ignore[misc]
    protocol = _LimitedChannel

    def buildProtocol(self, address: Any) -> Any:  # noqa: N802
        protocol = super().buildProtocol(address)
        protocol.requestFactory = _LimitedRequest
        return protocol

    def log(self, request: Any) -> None:
        """Twisted would format a line for each request, which Daphne then drops."""
