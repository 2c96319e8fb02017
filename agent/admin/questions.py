"""The two inboxes: the questions of agents, and the reviews of evaluators."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from agent.admin.inbox.forms import AnswerForm
from agent.evaluation import EvaluationClient
from agent.evaluation.models import ReviewRow
from agent.graph import AgentClient, registry
from agent.graph.models import HumanInput
from agent.records.inbox import require_addressed
from agent.records.readers import without_hidden_runs
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import DynmodelError


class InboxAdmin(ReadOnlyAdmin):
    def facts(self, question: Any) -> dict[str, Any]:
        """`run_id`, `is_open` and `can_answer`."""
        raise NotImplementedError

    def answer(self, question: Any, answer: Any, user: Any) -> None:
        raise NotImplementedError

    def object_page(self, request: HttpRequest, question: Any) -> HttpResponse:
        facts, form = (
            self.facts(question),
            AnswerForm(question.options, getattr(question, "schema", None), request.POST or None),
        )
        if facts["can_answer"] and form.is_valid():
            try:
                self.answer(question, form.answer(), request.user)
            except DynmodelError as error:
                # The page is drawn again, so that what was typed is not lost.
                form.add_refusal(error)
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
        questions = super().get_queryset(request).filter(closed_at=None, task__run__experiment_id=None)
        questions = questions.exclude(task__run__agent__in=managed)
        return without_hidden_runs(questions, request.user, "task__run").defer(
            "task__args", "task__run__args", "task__run__result"
        )

    def find_object(self, request: HttpRequest, object_id: str) -> Any:
        """Also one that has been closed meanwhile."""
        questions = HumanInput.objects.select_related("task__run").filter(id=object_id)
        return without_hidden_runs(questions, request.user, "task__run").first()

    def facts(self, question: HumanInput) -> dict[str, Any]:
        run = question.task.run
        return {
            "run_id": run.id,
            "is_open": question.closed_at is None,
            "can_answer": not registry.is_managed(run.agent),
        }

    def answer(self, question: HumanInput, answer: Any, user: Any) -> None:
        require_addressed(user, question.id)
        AgentClient(question.task.run.agent).answer(
            question.task.run_id, question.id, answer, actor=user.get_username()
        )


@admin.register(ReviewRow)
class ReviewAdmin(InboxAdmin):
    list_display = ("__str__", "is_open", "evaluation", "asked_at", "expires_at", "answer_given", "author")
    list_filter = ("is_open", "evaluation__evaluator")
    list_select_related = ("evaluation",)
    search_fields = ("prompt", "author")
    ordering = ("-is_open", "-asked_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return without_hidden_runs(super().get_queryset(request), request.user, "evaluation")

    @admin.display(description=_("answer"))
    def answer_given(self, review: ReviewRow) -> str | None:
        return review.answer and review.answer[:80]

    def facts(self, review: ReviewRow) -> dict[str, Any]:
        return {
            "run_id": review.evaluation.run_id,
            "is_open": review.is_open,
            "can_answer": True,
        }

    def answer(self, review: ReviewRow, answer: Any, user: Any) -> None:
        EvaluationClient().review(review.evaluation_id, answer, author=user.get_username(), review_id=review.id)
