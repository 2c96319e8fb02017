"""The two inboxes: the questions of agents, and the reviews of evaluators."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from agent.evaluation import EvaluationClient
from agent.evaluation.models import ReviewRow
from agent.graph import AgentClient, registry
from agent.graph.models import HumanInput
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import DynmodelError


class AnswerForm(forms.Form):
    answer = forms.CharField(label=_("Answer"), widget=forms.Textarea({"rows": 4, "autofocus": True}))


class InboxAdmin(ReadOnlyAdmin):
    def facts(self, question: Any) -> dict[str, Any]:
        """`run_id`, `is_open` and `can_answer`, and `options` if there are any."""
        raise NotImplementedError

    def answer(self, question: Any, text: str, username: str) -> None:
        raise NotImplementedError

    def object_page(self, request: HttpRequest, question: Any) -> HttpResponse:
        facts, form = self.facts(question), AnswerForm(request.POST or None)
        if facts["can_answer"] and form.is_valid():
            try:
                self.answer(question, form.cleaned_data["answer"].replace("\r\n", "\n"), request.user.get_username())
            except DynmodelError as error:
                # The page is drawn again, so that what was typed is not lost.
                form.add_error(None, error.message)
            else:
                messages.success(request, _("Your answer was recorded."))
                return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")
        title = str(self.opts.verbose_name).capitalize()
        return self.page(request, "dynmodel/agent/question.html", title, question=question, form=form, **facts)


@admin.register(HumanInput)
class HumanInputAdmin(InboxAdmin):
    list_display = ("__str__", "task__run__agent", "task__node", "asked_at", "expires_at")
    list_filter = ("task__run__agent",)
    list_select_related = ("task__run",)
    search_fields = ("prompt",)
    ordering = ("asked_at",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        """A managed agent's questions are answered on its own page."""
        managed = list(filter(registry.is_managed, registry.agents))
        questions = super().get_queryset(request).filter(closed_at=None).exclude(task__run__agent__in=managed)
        return questions.defer("task__args", "task__run__args", "task__run__result")

    def find_object(self, request: HttpRequest, object_id: str) -> Any:
        """Also one that has been closed meanwhile."""
        return HumanInput.objects.select_related("task__run").filter(id=object_id).first()

    def facts(self, question: HumanInput) -> dict[str, Any]:
        run = question.task.run
        return {
            "run_id": run.id,
            "is_open": question.closed_at is None,
            "can_answer": not registry.is_managed(run.agent),
        }

    def answer(self, question: HumanInput, text: str, username: str) -> None:
        AgentClient(question.task.run.agent).answer(question.task.run_id, question.id, text, actor=username)


@admin.register(ReviewRow)
class ReviewAdmin(InboxAdmin):
    list_display = ("__str__", "is_open", "evaluation", "asked_at", "expires_at", "answer_given", "author")
    list_filter = ("is_open", "evaluation__evaluator")
    list_select_related = ("evaluation",)
    search_fields = ("prompt", "author")
    ordering = ("-is_open", "-asked_at")

    @admin.display(description=_("answer"))
    def answer_given(self, review: ReviewRow) -> str | None:
        return review.answer and review.answer[:80]

    def facts(self, review: ReviewRow) -> dict[str, Any]:
        return {
            "run_id": review.evaluation.run_id,
            "is_open": review.is_open,
            "can_answer": True,
            "options": review.options,
        }

    def answer(self, review: ReviewRow, text: str, username: str) -> None:
        EvaluationClient().review(review.evaluation_id, text, author=username, review_id=review.id)
