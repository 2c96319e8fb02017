"""Makes the admin's forms safe to send twice: a repeat waits for the first request, and gets the same answer.

A form needs nothing but its `{% csrf_token %}`, which Django masks anew for every page that it draws. That tells a
form that is sent again from a fresh one with the same input. A view says that it has acted as Django's own do, with a
message and a redirect. An error message means that it has not. One that acts and then draws a page passes
the page through `acted`.
"""

import json
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from hashlib import sha256
from typing import Any, TypeVar

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from dynmodel.admin.receipts import Answer, Notice, Receipt, ReceiptFile
from dynmodel.http.errors import text_page

logger = logging.getLogger(__name__)

#: For so long a repeat gets the same page. That covers a double click, and keeps a token from being shown much later.
RECENT_SECONDS = 60
#: These buttons all save the same, and differ only in the page that follows.
_SAVE_BUTTONS = ("_save", "_continue", "_addanother")

R = TypeVar("R", bound=HttpResponse)


def acted(page: R) -> R:
    """Marks a page as the result of an action, which a repeat of its form must not carry out again."""
    vars(page)["dynmodel_acted"] = True
    return page


def respond_once(request: HttpRequest, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Calls `respond`, unless this user has just sent this very form with this input, and it acted."""
    if (key := _form_key(request)) is None:
        return respond()
    file, fingerprint = ReceiptFile(f"{request.user.pk}:{key}"), _fingerprint(request)
    with ExitStack() as stack:
        try:
            stack.enter_context(file.locked())
            earlier = file.read()
            if earlier and earlier.fingerprint == fingerprint and not _has_lapsed(earlier.answer):
                return _repeat(request, earlier.answer) if earlier.answer else _outcome_unknown(file)
            file.write(Receipt(fingerprint=fingerprint))
        except OSError:
            logger.exception("The data folder cannot be written, so a form that is sent twice will act twice")
            return respond()
        waiting = _notices(request)
        try:
            response = respond()
        except Exception:
            # Django has turned a view's exceptions into responses, so this is a transaction that did not go through.
            _record(file, earlier)
            raise
        if answer := _answer(response, _notices(request)[len(waiting) :]):
            _record(file, Receipt(fingerprint=fingerprint, answer=answer))
        elif response.status_code != 500:
            _record(file, earlier)
        return response


def _form_key(request: HttpRequest) -> str | None:
    """A script may name its form with `nonce`. The bare CSRF secret, from the cookie, is the same for all forms."""
    token = request.POST.get("csrfmiddlewaretoken", "")
    return token if len(token) == CSRF_TOKEN_LENGTH else request.POST.get("nonce") or None


def _fingerprint(request: HttpRequest) -> str:
    fields = sorted(each for each in request.POST.lists() if each[0] not in _SAVE_BUTTONS)
    files = [(name, each.name, _digest(each)) for name, uploads in request.FILES.lists() for each in uploads]
    return sha256(json.dumps([request.get_full_path(), fields, files]).encode()).hexdigest()


def _digest(upload: Any) -> str:
    digest = sha256()
    for chunk in upload.chunks():
        digest.update(chunk)
    upload.seek(0)
    return digest.hexdigest()


def _notices(request: HttpRequest) -> list[Notice]:
    """The messages that wait for the next page. They stay waiting."""
    storage: Any = messages.get_messages(request)
    if storage.used:
        return []
    waiting = list(storage)
    storage.used = False
    for each in waiting:
        # Django resolves lazy translations only in the messages that nobody has read.
        each.message, each.extra_tags = str(each.message), each.extra_tags and str(each.extra_tags)
    return [Notice(level=each.level, html=conditional_escape(each.message)) for each in waiting]


def _answer(response: HttpResponseBase, notices: list[Notice]) -> Answer | None:
    """None if the form did not act, so that sending it again is a new try."""
    levels = {each.level for each in notices}
    if not isinstance(response, HttpResponse) or (messages.ERROR in levels and messages.SUCCESS not in levels):
        return None
    # Django's pop-up answers with a page that closes it, where it would otherwise redirect.
    closes_popup = "popup_response_data" in (getattr(response, "context_data", None) or ())
    if not (response.status_code in (302, 303) or closes_popup or "dynmodel_acted" in vars(response)):
        return None
    headers = dict(response.items())
    return Answer(
        status=response.status_code, headers=headers, text=response.text, notices=notices, given_at=time.time()
    )


def _is_recent(answer: Answer) -> bool:
    return time.time() < answer.given_at + RECENT_SECONDS


def _only_leads_on(answer: Answer) -> bool:
    """A redirect that reports nothing, as from an upload to its next step. That step may be gone by a later visit."""
    return "Location" in answer.headers and not answer.notices


def _has_lapsed(answer: Answer | None) -> bool:
    return answer is not None and _only_leads_on(answer) and not _is_recent(answer)


def _record(file: ReceiptFile, receipt: Receipt | None) -> None:
    try:
        file.write(receipt)
    except OSError:
        logger.exception("The outcome of a form could not be recorded")


def _repeat(request: HttpRequest, answer: Answer) -> HttpResponse:
    if "Location" not in answer.headers and _is_recent(answer):
        return HttpResponse(answer.text, status=answer.status, headers=answer.headers)
    # On a double click the browser drops the first answer, and with it the cookie that holds its messages.
    waiting = _notices(request)
    for notice in answer.notices:
        if notice not in waiting:
            messages.add_message(request, notice.level, SafeString(notice.html))
    if not _only_leads_on(answer):
        messages.info(request, _("This form was sent more than once, and carried out only once."))
    return HttpResponseRedirect(answer.headers.get("Location", request.get_full_path()))


def _outcome_unknown(file: ReceiptFile) -> HttpResponse:
    file.write(None)
    message = _(
        "This form was sent before, and the server failed while carrying it out. "
        "Check in another tab whether it took effect. If it did not, reload this page to send it again."
    )
    return text_page(message, 409)
