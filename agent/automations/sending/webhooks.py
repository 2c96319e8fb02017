"""Calls a webhook as Standard Webhooks describes it.

It uses `http.client`, which follows no redirect and, unlike the usual clients, writes no address to a log.
"""

import json
import socket
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache, partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import unquote, urlsplit

from django.utils import timezone
from standardwebhooks import Webhook

from agent.automations.models import Delivery
from agent.automations.outcomes import Outcome
from agent.automations.sending.failures import unreachable
from dynmodel.conf import WebhookSettings, get_settings
from dynmodel.records.automations.firings import change_of, has_lost_values, step_id

#: From connecting until the last header of the answer. Its body is never read.
TIMEOUT_SECONDS = 15


def prepare_webhook(delivery: Delivery) -> Outcome | Callable[[], Outcome]:
    firing, step = delivery.firing, delivery.step
    if (webhook := get_settings().webhooks.get(step["name"])) is None:
        return Outcome(kind="retry", text="DYNMODEL_WEBHOOKS has no webhook of this name.")
    change = change_of(firing)
    if has_lost_values(firing):
        return Outcome(kind="failed", text="The record's values are no longer kept.")
    event = {
        "type": f"{change['entity']}.{firing.automation}",
        "timestamp": change["occurred_at"],
        "data": {"automation": firing.automation, "trigger": firing.trigger, **change},
    }
    return partial(call_webhook, webhook, f"msg_{step_id(firing, step).hex}", json.dumps(event))


def call_webhook(webhook: WebhookSettings, message_id: str, body: str) -> Outcome:
    now = timezone.now()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "dynmodel",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(webhook.secret.get_secret_value()).sign(message_id, now, body),
    }
    try:
        status, retry_after = _post(webhook.url.get_secret_value(), headers, body.encode())
    except OSError as error:
        return unreachable("The receiver", error)
    except (HTTPException, ValueError):
        return Outcome(kind="retry", text="The receiver's answer is not HTTP, or its headers are too long.")
    text = f"The receiver answered {status}."
    if status // 100 == 2:
        return Outcome(kind="delivered", text=text)
    if status == HTTPStatus.GONE:
        return Outcome(kind="failed", text=f"{text} It wants no further attempt.")
    if status // 100 == 3:
        text += " A redirect is not followed, so put its target in DYNMODEL_WEBHOOKS."
    return Outcome(kind="retry", text=text, wait_seconds=int(retry_after[:9]) if retry_after.isdecimal() else 0)


def _post(url: str, headers: dict[str, str], body: bytes) -> tuple[int, str]:
    """The answer's status and its Retry-After."""
    address, deadline = urlsplit(url), time.monotonic() + TIMEOUT_SECONDS
    if address.username:
        credentials = f"{unquote(address.username)}:{unquote(address.password or '')}"
        headers = {**headers, "Authorization": f"Basic {b64encode(credentials.encode()).decode()}"}
    open_connection = partial(HTTPSConnection, context=_tls()) if address.scheme == "https" else HTTPConnection
    with closing(open_connection(address.netloc.rpartition("@")[2], timeout=TIMEOUT_SECONDS)) as connection:
        connection.connect()
        # A socket's timeout bounds each read, so a receiver could otherwise answer a byte at a time for ever.
        timer = threading.Timer(deadline - time.monotonic(), _cut_off, [connection.sock])
        timer.daemon = True
        timer.start()
        try:
            target = (address.path or "/") + (f"?{address.query}" if address.query else "")
            connection.request("POST", target, body, headers)
            with connection.getresponse() as response:
                return response.status, response.getheader("Retry-After", "")
        finally:
            timer.cancel()
            if time.monotonic() >= deadline:
                raise TimeoutError


def _cut_off(connected: socket.socket) -> None:
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
