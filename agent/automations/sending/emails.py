"""Sends an email through Django's backend. Its recipient, subject and body are users' text."""

import re
from collections.abc import Callable
from email.utils import parseaddr
from functools import partial
from smtplib import SMTPDataError, SMTPRecipientsRefused, SMTPResponseException

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.core.validators import validate_email

from agent.automations.models import Delivery
from agent.automations.outcomes import Outcome
from agent.automations.sending.failures import unreachable
from dynmodel.conf import get_settings
from dynmodel.receivers import has_mail_server
from dynmodel.records.automations.firings import step_id

MAX_SUBJECT_LENGTH = 250
#: What follows it is decoded, by Python as it builds a header and by the reader, and could hold a line break.
_ENCODED_WORD = "=?"


def prepare_email(delivery: Delivery) -> Outcome | Callable[[], Outcome]:
    if (texts := delivery.step.get("message")) is None:
        return Outcome(kind="failed", text="Its text is no longer kept, or quoted something that has been erased.")
    if not (recipient := (texts["to"] or "").strip()):
        return Outcome(kind="skipped", text="The record gave no address to send it to.")
    if not _is_one_address(recipient):
        return Outcome(kind="failed", text="The recipient is not one plain email address.")
    if not has_mail_server():
        return Outcome(kind="retry", text="No mail server is set. Name one in EMAIL_URL, or in Django's settings.")
    sender = get_settings().email_from or settings.DEFAULT_FROM_EMAIL
    domain = parseaddr(sender)[1].rpartition("@")[2].encode("idna").decode()
    headers = {
        "Message-ID": f"<{step_id(delivery.firing, delivery.step).hex}@{domain}>",
        # Keeps out-of-office notes from answering it.
        "Auto-Submitted": "auto-generated",
    }
    subject = _as_subject(texts["subject"] or "")
    return partial(_send, EmailMessage(subject, texts["body"] or "", sender, [recipient], headers=headers))


def _is_one_address(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    # A quoted local part may hold almost anything, `%` and `!` ask a server to pass the mail on, and `[` names a host.
    return text.isprintable() and _ENCODED_WORD not in text and not re.search(r'["%!\[\s]', text)


def _as_subject(text: str) -> str:
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    return line.replace(_ENCODED_WORD, "= ?")[:MAX_SUBJECT_LENGTH]


def _send(message: EmailMessage) -> Outcome:
    try:
        message.send()
    except SMTPRecipientsRefused as error:
        return _refused("the recipient", min(code for code, _ in error.recipients.values()))
    except SMTPDataError as error:
        return _refused("the message", error.smtp_code)
    except SMTPResponseException as error:
        # A password or a sender that it refuses can be mended in the settings.
        return Outcome(kind="retry", text=f"The mail server refused the connection or the sender ({error.smtp_code}).")
    except Exception as error:
        # A project's backend may raise anything.
        return unreachable("The mail server", error)
    return Outcome(kind="delivered", text="The mail server took it.")


def _refused(what: str, code: int) -> Outcome:
    return Outcome(kind="failed" if code >= 500 else "retry", text=f"The mail server refused {what} ({code}).")
