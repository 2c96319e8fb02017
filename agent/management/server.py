"""Daphne, with a reason when it cannot listen, a limit on bodies, and an orderly way to stop."""

import asyncio
from contextvars import Context
from typing import Any

from daphne.http_protocol import HTTPFactory
from daphne.server import Server
from daphne.ws_protocol import WebSocketProtocol
from twisted.internet.defer import Deferred

from agent.management.body_limits import LimitingFactory
from dynmodel.errors import BusyError
from dynmodel.http.errors import error_response

REQUEST_GRACE_SECONDS = 20
#: How long a websocket's client has to read a stream's end. A reset after that can cost it the last messages.
CLOSE_GRACE_SECONDS = 60


class DrainingServer(Server):  # type: ignore[misc]
    listen_failure = ""

    @property
    def http_factory(self) -> HTTPFactory:
        return self._http_factory

    @http_factory.setter
    def http_factory(self, daphnes_own: HTTPFactory) -> None:
        self._http_factory = LimitingFactory(self)

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        """A pipelined request starts within the answer to the last, and would inherit its zone and other variables."""
        return Context().run(super().create_application, protocol, scope)

    def listen_success(self, port: Any) -> None:
        # The call keeps every other option but `allowNullOrigin`. Our consumers check the origin themselves.
        self.ws_factory.setProtocolOptions(closeHandshakeTimeout=CLOSE_GRACE_SECONDS, allowNullOrigin=True)
        super().listen_success(port)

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
