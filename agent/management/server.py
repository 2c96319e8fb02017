"""Daphne, with a reason when it cannot listen, a limit on bodies, and an orderly way to stop."""

import asyncio
from typing import Any

from daphne.http_protocol import HTTPFactory, WebRequest
from daphne.server import Server
from daphne.ws_protocol import WebSocketProtocol
from twisted.internet.defer import Deferred

from dynmodel.errors import BusyError, TooLargeError
from dynmodel.http.errors import error_response
from dynmodel.http.limits import MAX_BODY_BYTES
from dynmodel.transfer.limits import MAX_IMPORT_BYTES

REQUEST_GRACE_SECONDS = 20


class _LimitedRequest(WebRequest):  # type: ignore[misc]
    """Daphne takes in a whole body before any view sees it. One that no view would accept is refused by its length."""

    def gotLength(self, length: int | None) -> None:  # noqa: N802
        super().gotLength(length)
        if length and length > MAX_IMPORT_BYTES + MAX_BODY_BYTES:
            body = error_response(TooLargeError(f"An upload may have {MAX_IMPORT_BYTES // 10**6} MB at most.")).content
            head = b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\nConnection: close\r\n"
            transport = self.channel.transport
            transport.write(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
            self.requestHeaders.removeHeader("Expect")
            # Many clients read no answer until they have sent everything, so that is taken in for a while and dropped.
            self.channel.dataReceived = lambda data: None
            asyncio.get_event_loop().call_later(REQUEST_GRACE_SECONDS, transport.loseConnection)


class _LimitingFactory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, address: Any) -> Any:  # noqa: N802
        protocol = super().buildProtocol(address)
        protocol.requestFactory = _LimitedRequest
        return protocol


class DrainingServer(Server):  # type: ignore[misc]
    listen_failure = ""

    @property
    def http_factory(self) -> HTTPFactory:
        return self._http_factory

    @http_factory.setter
    def http_factory(self, daphnes_own: HTTPFactory) -> None:
        self._http_factory = _LimitingFactory(self)

    def listen_error(self, failure: Any) -> None:
        self.listen_failure = str(getattr(failure.value, "socketError", None) or failure.getErrorMessage())
        self.stop()

    def kill_all_applications(self) -> Deferred[None]:
        # Daphne's own stops the loop while requests' threads still wait on it, and the process then never exits.
        self.application = _refuse
        return Deferred.fromFuture(asyncio.get_event_loop().create_task(self._drain()))

    async def _drain(self) -> None:
        """Ends the streams, whose clients reconnect by cursor, and lets ordinary requests finish."""
        tasks = {protocol: details.get("application_instance") for protocol, details in self.connections.items()}
        tasks = {protocol: task for protocol, task in tasks.items() if task and not task.done()}
        if not tasks:
            return
        for protocol, task in tasks.items():
            if _is_stream(protocol):
                task.cancel()
        _, unfinished = await asyncio.wait(tasks.values(), timeout=REQUEST_GRACE_SECONDS)
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)


def _is_stream(protocol: Any) -> bool:
    if isinstance(protocol, WebSocketProtocol):
        return True
    return "text/event-stream" in protocol.responseHeaders.getRawHeaders("content-type", [])


async def _refuse(scope: dict[str, Any], receive: Any, send: Any) -> None:
    if scope["type"] != "http":
        await send({"type": "websocket.close"})
        return
    response = error_response(BusyError("The server is stopping, and nothing was changed. Try again in a moment."))
    headers = [(b"content-type", b"application/json"), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})
