from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from dynmodel.admin.formats import preformatted
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.http.paging import DEFAULT_SIZE
from history.models import Conversation, HistoryRecord, Message
from history.queries import matching
from history.transcript import outcome_in_words, transcript


@admin.register(Conversation)
class ConversationAdmin(ReadOnlyAdmin):
    list_display = ("title", "created_date", "last_modified_date")
    search_fields = ("title",)
    search_help_text = _("Words in the title or in a message.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(in_experiment=False)

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        return matching(queryset, search_term), False

    def object_page(self, request: HttpRequest, conversation: Conversation) -> HttpResponse:
        page = Paginator(conversation.messages.all(), DEFAULT_SIZE).get_page(request.GET.get("page"))
        context = {"conversation": conversation, "page": page, "entries": transcript(conversation, list(page))}
        return self.page(request, "dynmodel/conversation.html", conversation.title, **context)


class _PartOfRunAdmin(ReadOnlyAdmin):
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(conversation__in_experiment=False)

    @admin.display(description=_("run"))
    def run(self, part: Message | HistoryRecord) -> str:
        records = reverse("admin:dynmodel_history_historyrecord_changelist")
        return format_html('<a href="{}?q={}">{}</a>', records, part.run_id, part.run_id) if part.run_id else "-"


@admin.register(Message)
class MessageAdmin(_PartOfRunAdmin):
    list_display = ("__str__", "role", "result", "actor_name", "created_date", "conversation")
    list_filter = ("role", "created_date")
    search_fields = ("content", "actor_name")
    ordering = ("-created_date", "-id")
    fields = ("conversation", "run", "role", "actor_name", "created_date", "result", "text")

    @admin.display(description=_("outcome"), ordering="outcome")
    def result(self, message: Message) -> str:
        return outcome_in_words(message.outcome) or "-"

    @admin.display(description=_("content"))
    def text(self, message: Message) -> str:
        return format_html('<div class="prose">{}</div>', message.content)


@admin.register(HistoryRecord)
class HistoryRecordAdmin(_PartOfRunAdmin):
    list_display = ("type", "run", "sequence", "occurred_at", "conversation")
    search_fields = ("type", "run_id", "payload")
    fields = ("conversation", "run", "sequence", "type", "occurred_at", "details")

    @admin.display(description=_("payload"))
    def details(self, record: HistoryRecord) -> str:
        return preformatted(record.payload)
