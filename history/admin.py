from django.contrib import admin

from dynmodel.admin.readonly import ReadOnlyAdmin
from history.models import Conversation, HistoryRecord, Message


@admin.register(Conversation)
class ConversationAdmin(ReadOnlyAdmin):
    list_display = ("title", "created_date", "last_modified_date")
    search_fields = ("title",)


@admin.register(Message)
class MessageAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "role", "outcome", "actor_name", "created_date", "conversation")
    list_filter = ("role",)
    search_fields = ("content",)
    ordering = ("-created_date", "-id")
    exclude = ("actor",)


@admin.register(HistoryRecord)
class HistoryRecordAdmin(ReadOnlyAdmin):
    list_display = ("type", "run_id", "sequence", "occurred_at", "conversation")
    search_fields = ("type", "run_id")
    show_full_result_count = False
