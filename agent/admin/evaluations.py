from django.contrib import admin
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from agent.evaluation.models import EvaluationRow
from dynmodel.admin.formats import preformatted
from dynmodel.admin.readonly import ReadOnlyAdmin


@admin.register(EvaluationRow)
class EvaluationAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "badge", "score", "label", "summary", "created_at")
    list_filter = ("evaluator", "agent", "outcome", "passed", "created_at")
    search_fields = ("run_id", "label", "explanation", "reason")
    ordering = ("-created_at",)
    show_full_result_count = False
    fields = (
        *("evaluator", "runs", "badge", "score", "label", "text", "details", "review_list"),
        *("request_attributes", "created_at", "finished_at"),
    )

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
        links = ((evaluation.run_id, _("The run that it judges")), (evaluation.id, _("Its own steps")))
        addresses = ((reverse("admin:dynmodel_agent_run_change", args=[run_id]), text) for run_id, text in links)
        return format_html_join(" · ", '<a href="{}">{}</a>', addresses)

    @admin.display(description=_("reviews"))
    def review_list(self, evaluation: EvaluationRow) -> str:
        reviews = (
            (reverse("admin:dynmodel_agent_reviewrow_change", args=[each.id]), each, each.author or "")
            for each in evaluation.reviews.all()
        )
        return format_html_join("", '<div><a href="{}">{}</a> {}</div>', reviews) or "-"
