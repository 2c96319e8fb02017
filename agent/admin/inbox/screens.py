"""A user's inbox, its count in the menu and on the home page, and the questions on a record's page."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from agent.admin.inbox.forms import AnswerForm
from agent.graph import InputUnavailableError
from agent.graph.models import HumanInput, InboxQuestion
from agent.records.inbox import Inbox
from agent.records.origins import origin
from dynmodel.admin.changes.pages import admin_url, entity_url
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import DynmodelError, NotFoundError

PAGE_SIZE = 20
_LIST = "dynmodel_agent_inboxquestion_changelist"


@dataclass
class Card:
    question: HumanInput
    form: AnswerForm
    url: str
    record_name: str = ""
    record_url: str = ""


@admin.register(InboxQuestion)
class InboxQuestionAdmin(ReadOnlyAdmin):
    """Open to all staff. The menu has it while a question waits."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return bool(_waiting(request))

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_active

    def get_queryset(self, request: HttpRequest) -> Any:
        """Django's own pages, such as an object's history, must find nothing."""
        return InboxQuestion.objects.none()

    def menu_name(self, request: HttpRequest) -> str:
        return _("Inbox (%(count)d)") % {"count": len(_waiting(request))}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        pages = Paginator(_waiting(request), PAGE_SIZE).get_page(request.GET.get("page"))
        cards = [_card(request, each) for each in _inbox(request).load(list(pages))]
        return self.page(request, "dynmodel/agent/inbox.html", _("Inbox"), cards=cards, pages=pages, is_list=True)

    def find_object(self, request: HttpRequest, object_id: str) -> Any:
        try:
            return _inbox(request).get(object_id)
        except (NotFoundError, ValidationError):
            return None

    def object_page(self, request: HttpRequest, question: HumanInput) -> HttpResponse:
        card = _card(request, question, request.POST or None)
        is_from_record = request.GET.get("from") == "record" and card.record_url
        if card.form.is_valid():
            try:
                _inbox(request).answer(question, card.form.answer())
            except InputUnavailableError:
                card.question = self.find_object(request, str(question.id)) or question
                card.form.add_error(None, _("This question is closed, so your answer was not recorded."))
            except DynmodelError as error:
                card.form.add_refusal(error)
            else:
                messages.success(request, _("Your answer was recorded."))
                return redirect(card.record_url if is_from_record else admin_url(request, _LIST))
        card.url += "?from=record" if is_from_record else ""
        return self.page(request, "dynmodel/agent/inbox.html", _("Question"), cards=[card])


def inbox_notices(request: HttpRequest) -> list[tuple[str, str]]:
    if not (count := len(_waiting(request))):
        return []
    text = ngettext("%(count)d question waits for your answer.", "%(count)d questions wait for your answer.", count)
    return [(text % {"count": count}, admin_url(request, _LIST))]


def record_panels(request: HttpRequest, entity_uid: str, key: int) -> list[str]:
    inbox = _inbox(request)
    if not (_waiting(request) and (ids := inbox.waiting(about=origin(entity_uid, key)))):
        return []
    cards = [_card(request, each) for each in inbox.load(ids[:PAGE_SIZE])]
    return [render_to_string("dynmodel/agent/record_questions.html", {"cards": cards}, request)]


def _inbox(request: HttpRequest) -> Inbox:
    return Inbox(request.user, vars(request).get("dynmodel_access"))


def _waiting(request: HttpRequest) -> list[UUID]:
    """Looked up once for a request, however often its menu is built."""
    known = vars(request)
    if "dynmodel_inbox" not in known:
        known["dynmodel_inbox"] = _inbox(request).waiting() if request.user.is_active else []
    waiting: list[UUID] = known["dynmodel_inbox"]
    return waiting


def _card(request: HttpRequest, question: HumanInput, data: Any = None) -> Card:
    form = AnswerForm(question.options, question.schema, data, auto_id=f"id_{question.id.hex}_%s")
    card, inbox = (
        Card(question, form, admin_url(request, "dynmodel_agent_inboxquestion_change", question.id)),
        _inbox(request),
    )
    about = inbox.about(question)
    if about and (record := inbox.access.named_rows(about.entity_class).filter(pk=about.key).first()):
        card.record_name = f"{capfirst(record._meta.verbose_name)}: {inbox.access.name_of(record)}"
        card.record_url = entity_url(request, about.entity_class, "change", about.key)
    return card
