from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from agent.builder.models import Draft
from dynmodel.admin.readonly import ReadOnlyAdmin


@admin.register(Draft)
class DraftAdmin(ReadOnlyAdmin):
    list_display = ("session__conversation__title", "run_id", "created_date")
    fields = ("run_id", "baseline_version_id", "created_date", "text")
    search_fields = ("session__conversation__title", "candidate_yaml")
    list_select_related = ("session__conversation",)
    ordering = ("-created_date",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(session__conversation__in_experiment=False)

    @admin.display(description=_("document"))
    def text(self, draft: Draft) -> str:
        return format_html('<pre class="value">{}</pre>', draft.candidate_yaml)
