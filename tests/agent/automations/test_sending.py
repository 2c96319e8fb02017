"""One attempt, the waits between attempts, and the settings."""

import json
import ssl
import subprocess
from contextlib import closing
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured

from agent.automations.outcomes import Outcome, retry_delay
from agent.automations.sending import webhooks
from agent.checks import check_mail, check_transport
from dynmodel.conf import read_settings
from dynmodel.project import environment
from dynmodel.receivers import Receivers, receivers
from tests.support.receivers import SECRET, WebhookReceiver


def test_only_a_2xx_delivers_and_no_answer_is_followed_or_read_without_end(receiver, monkeypatch):
    url = f"http://ann:p%40ss@127.0.0.1:{receiver.port}/in?token=1"
    webhook = read_settings({"WEBHOOKS": {"erp": {"url": url, "secret": SECRET}}}).webhooks["erp"]

    def call(start, forever=b"", pause=0):
        def answer(call, handler):
            handler.wfile.write(start)
            while forever and not receiver.released.wait(pause):
                handler.wfile.write(forever)

        receiver.answer = answer
        return webhooks.call_webhook(webhook, "msg_1", "{}")

    assert call(b"HTTP/1.1 200 OK\r\n\r\n", b"a body without end").kind == "delivered"
    assert call(b"HTTP/1.1 410 Gone\r\n\r\n").kind == "failed"
    assert call(b"HTTP/1.1 429 Slow down\r\nRetry-After: 90\r\n\r\n").wait_seconds == 90
    assert "not followed" in call(b"HTTP/1.1 307 Moved\r\nLocation: /moved\r\n\r\n").text
    assert "too long" in call(b"HTTP/1.1 200 OK\r\n", b"More: headers\r\n").text
    assert "not HTTP" in call(b"Hello\r\n").text
    assert {(each.path, each.headers["Authorization"]) for each in receiver.calls} == {
        ("/in?token=1", "Basic YW5uOnBAc3M=")
    }
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.2)
    assert call(b"HTTP/1.1 200 OK\r\nEndless: ", b"x", pause=0.01).text == "The receiver did not answer in time."


def test_https_needs_a_certificate_that_is_trusted_and_for_that_host(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=receiver -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    monkeypatch.setattr(webhooks, "_tls", webhooks._tls.__wrapped__)

    def call(host):
        named = {"erp": {"url": f"https://{host}:{receiver.port}/erp", "secret": SECRET}}
        return webhooks.call_webhook(read_settings({"WEBHOOKS": named}).webhooks["erp"], "msg_1", "{}").text

    with closing(WebhookReceiver().start(tls)) as receiver:
        assert "not trusted" in call("127.0.0.1")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert "not trusted" in call("localhost")
        assert (call("127.0.0.1"), len(receiver.calls)) == ("The receiver answered 204.", 1)
        monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.2)
        receiver.answer = lambda call, handler: receiver.released.wait() and None
        assert call("127.0.0.1") == "The receiver did not answer in time."


def test_the_waits_grow_to_an_hour_and_end_after_a_day():
    failure, waits = Outcome(kind="retry", text=""), []
    while wait := retry_delay(failure, len(waits) + 1, sum(waits, timedelta(0))):
        waits.append(wait)
    assert waits[0] <= timedelta(seconds=2) < waits[1] < max(waits) <= timedelta(hours=1)
    assert timedelta(hours=24) <= sum(waits, timedelta(0)) <= timedelta(hours=25)
    assert retry_delay(Outcome(kind="retry", text="", wait_seconds=10**8), 1, timedelta(0)) == timedelta(hours=1)


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("WEBHOOKS", '{"erp": "https://private.example"', "not valid JSON"),
        ("WEBHOOKS", {"erp": "https://private.example"}, "'erp' needs a \"url\""),
        ("WEBHOOKS", {"erp": {"url": "ftp://private.example", "secret": SECRET}}, "'erp' needs a url"),
        ("WEBHOOKS", {"erp": {"url": "https://private.example:x", "secret": SECRET}}, "'erp' needs a url"),
        ("WEBHOOKS", {"erp": {"url": "https://private.example", "secret": "private"}}, "'erp' needs a secret"),
        ("EMAIL_FROM", "private\nBcc: a@example.com", "one address"),
        ("EMAIL_URL", "imap://ann:private@mail.example", "EMAIL_URL must look like"),
        ("EMAIL_URL", "smtp://ann:private/word@mail.example", "EMAIL_URL must look like"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_not_quoted(name, value, complaint):
    with pytest.raises(ImproperlyConfigured, match=complaint) as refusal:
        environment.mail(read_settings({name: value}))
    assert "private" not in str(refusal.value)


def test_the_review_and_the_checks_learn_what_exists(settings, lab):
    assert (receivers().webhooks, receivers().has_mail_server, check_mail()) == (set(), False, [])
    webhook = json.dumps({"erp": {"url": "http://erp.example", "secret": SECRET}})
    settings.DYNMODEL = {"WEBHOOKS": webhook, "EMAIL_URL": "smtp+tls://mail.example"}
    lab.agent(lambda node: None, "enrich")
    assert receivers() == Receivers({"erp"}, {"enrich"}, has_mail_server=True, can_deliver=True)
    assert [each.id for each in check_mail() + check_transport()] == ["dynmodel_agent.W003", "dynmodel_agent.W004"]
