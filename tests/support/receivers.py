"""A webhook's receiver and a mail server on this machine. Each can be taken down, and come back on its port."""

import json
import socket
import threading
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from dynmodel.conf import get_settings
from dynmodel.project import environment

SECRET = "whsec_" + b64encode(b"a secret that only tests know").decode()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass(frozen=True)
class Call:
    path: str
    headers: dict
    event: dict

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def data(self):
        return self.event["data"]


class WebhookReceiver:
    """It verifies each signature. `answer(call, handler)` gives a status, or writes an answer of its own."""

    def __init__(self):
        self.calls, self.port, self._server = [], 0, None
        self.answer = lambda call, handler: 204
        #: Set as it closes, for an `answer` that stalls.
        self.released = threading.Event()

    def start(self, tls=None):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                call = Call(self.path, dict(self.headers), Webhook(SECRET).verify(body, dict(self.headers)))
                receiver.calls.append(call)
                # The sender may have gone.
                with suppress(ConnectionError):
                    if status := receiver.answer(call, self):
                        self.send_response(status)
                        self.send_header("Location", "/moved")
                        self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_port
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self):
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()

    def close(self):
        self.released.set()
        self.stop()

    def setting(self, *names):
        """For DYNMODEL_WEBHOOKS. Each has its name as its path."""
        return json.dumps({name: {"url": f"http://127.0.0.1:{self.port}/{name}", "secret": SECRET} for name in names})

    def to(self, name):
        return [call for call in self.calls if call.path == f"/{name}"]


class MailServer:
    def __init__(self):
        self.messages, self.recipients, self.port, self._controller = [], [], free_port(), None
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.answer = lambda message: "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.startswith("nobody@"):
            return f"550 There is no {address}"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.recipients += envelope.rcpt_tos
        self.messages.append(message := message_from_bytes(envelope.content, policy=policy.default))
        return self.answer(message)

    def use_in(self, settings):
        settings.DYNMODEL = {**settings.DYNMODEL, "EMAIL_URL": self.url, "EMAIL_FROM": "Rentals <desk@example.com>"}
        named = environment.mail(get_settings())
        backend = {} if "MAILERS" in named else {"EMAIL_BACKEND": "django.core.mail.backends.smtp.EmailBackend"}
        for name, value in (named | backend).items():
            setattr(settings, name, value)

    def start(self):
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60)
        self._controller.start()
        return self

    def close(self):
        if controller := self._controller:
            self._controller = None
            controller.stop()
