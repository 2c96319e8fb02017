from contextlib import suppress
from typing import Any

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from agent.evaluation.models import EvaluationRow
from agent.graph.models import Run
from agent.graph.queries import with_metadata
from agent.records.readers import without_hidden_runs
from dynmodel.admin.formats import preformatted
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import DynmodelError

_MAX_LABELS = 30


class LabelFilter(admin.SimpleListFilter):
    """Offers the commonest labels. The search finds the others."""

    title = _("label")
    parameter_name = "label"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        counted = model_admin.get_queryset(request).filter(label__gt="").values("label").annotate(uses=Count("id"))
        labels = {each["label"] for each in counted.order_by("-uses", "label")[:_MAX_LABELS]}
        return [(each, each) for each in sorted(filter(None, labels | {self.value()}))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(label=self.value()) if self.value() else queryset


@admin.register(EvaluationRow)
class EvaluationAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "badge", "score", "label", "summary", "created_at")
    list_filter = ("evaluator", "agent", "outcome", "passed", LabelFilter, "created_at")
    search_fields = ("run_id", "label", "explanation", "reason", "rated_by")
    search_help_text = _("Words, a run's id, who rated it, or the run's metadata as key=value.")
    ordering = ("-created_at",)
    show_full_result_count = False
    fields = (
        *("evaluator", "runs", "badge", "score", "label", "text", "details", "review_list"),
        *("request_attributes", "created_at", "finished_at"),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return without_hidden_runs(super().get_queryset(request), request.user)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup == LabelFilter.parameter_name or super().lookup_allowed(lookup, value, request)

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        found = super().get_search_results(request, queryset, search_term)[0]
        key, is_metadata, value = (part.strip() for part in search_term.partition("="))
        if is_metadata:
            with suppress(DynmodelError):
                found |= queryset.filter(run_id__in=with_metadata(Run.objects.all(), {key: value}).values("id"))
        return found, False

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None or obj.rated_by is None:
            return self.fields
        return ("rated_by", "runs", "badge", "label", "text", "finished_at")

    @admin.display(description=_("outcome"), ordering="outcome")
    def badge(self, evaluation: EvaluationRow) -> str:
        return render_to_string("dynmodel/agent/verdict.html", {"evaluation": evaluation})

    @admin.display(description=_("explanation"))
    def summary(self, evaluation: EvaluationRow) -> str:
        return Truncator(evaluation.explanation or evaluation.reason or "").chars(100)

    @admin.display(description=_("explanation"))
    def text(self, evaluation: EvaluationRow) -> str:
        return format_html('<div class="prose">{}</div>', evaluation.explanation or evaluation.reason or "-")

    @admin.display(description=_("attributes"))
    def details(self, evaluation: EvaluationRow) -> str:
        return preformatted(evaluation.attributes) if evaluation.attributes else "-"

    @admin.display(description=_("runs"))
    def runs(self, evaluation: EvaluationRow) -> str:
        links = [(evaluation.run_id, _("The run that it judges"))]
        if evaluation.rated_by is None:
            links.append((evaluation.id, _("Its own steps")))
        addresses = ((reverse("admin:dynmodel_agent_run_change", args=[run_id]), text) for run_id, text in links)
        return format_html_join(" · ", '<a href="{}">{}</a>', addresses)

    @admin.display(description=_("reviews"))
    def review_list(self, evaluation: EvaluationRow) -> str:
        reviews = (
            (reverse("admin:dynmodel_agent_reviewrow_change", args=[each.id]), each, each.author or "")
            for each in evaluation.reviews.all()
        )
        return format_html_join("", '<div><a href="{}">{}</a> {}</div>', reviews) or "-"
