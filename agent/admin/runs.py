"""The list of runs, the trace of one, and the forms that start and cancel one."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from agent.admin.arguments import signature_of
from agent.admin.experiments.examples import KeepForm, can_be_example
from agent.admin.forks import ForkForm
from agent.admin.graph_picture import graph_picture
from agent.admin.ratings import RatingForm
from agent.admin.timeline import timeline
from agent.evaluation import EvaluationClient, Outcome
from agent.evaluation.evaluators import by_id
from agent.evaluation.models import EvaluationRow
from agent.graph import AgentClient, agent_names, queries, registry
from agent.graph.forks.runs import obstacle
from agent.graph.models import Run
from agent.records.readers import without_hidden_runs
from dynmodel.admin.formats import duration
from dynmodel.admin.inputs import JsonInput
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import DynmodelError
from dynmodel.http.paging import DEFAULT_SIZE, MAX_SIZE


def _startable() -> list[tuple[str, str]]:
    return [(name, name) for name in agent_names() if not registry.is_managed(name)]


class StartForm(forms.Form):
    agent = forms.ChoiceField(label=_("Agent"), choices=_startable)
    args = JsonInput(label=_("Arguments"), required=False, help_text=_("A JSON list, in the order shown above."))
    metadata = JsonInput(label=_("Metadata"), required=False, help_text=_('A JSON object, such as {"team": "sales"}.'))

    def start(self, user: Any) -> UUID | None:
        if self.is_valid():
            args, metadata = self.cleaned_data["args"], self.cleaned_data["metadata"]
            if not isinstance(args, list | None):
                self.add_error("args", _("Expected a JSON list."))
            elif not isinstance(metadata, dict | None):
                self.add_error("metadata", _("Expected a JSON object."))
            else:
                try:
                    return AgentClient(self.cleaned_data["agent"]).start(*args or (), metadata=metadata, user=user)
                except DynmodelError as error:
                    self.add_error(None, error.message)
        return None


class RunList(ChangeList):
    """The runs of an experiment have their pages, which the experiment links to, and are not listed."""

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        return super().get_queryset(request, exclude_parameters).filter(experiment_id=None)


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "badge", "started_at", "took", "steps", "cause")
    list_filter = ("agent", "status", "started_at")
    ordering = ("-started_at",)
    search_fields = ("id",)
    search_help_text = _("The start of a run's id, or metadata as key=value.")
    show_full_result_count = False
    actions = ("cancel",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        runs = super().get_queryset(request).exclude(agent__in=registry.internal_names())
        return without_hidden_runs(runs, request.user).defer("args", "result")

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return RunList

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        key, is_metadata, value = (part.strip() for part in search_term.partition("="))
        if not is_metadata:
            return queryset.filter(id__istartswith=key) if key else queryset, False
        with suppress(DynmodelError):
            return queries.with_metadata(queryset, {key: value}), False
        return queryset.none(), False

    @admin.display(description=_("status"), ordering="status")
    def badge(self, run: Run) -> str:
        label = _("Waiting for its turn") if run.is_queued() else run.get_status_display()
        return format_html('<span class="badge {}">{}</span>', run.status, label)

    @admin.display(description=_("latency"), ordering="latency_millis")
    def took(self, run: Run) -> str | None:
        return None if run.latency_millis is None else duration(run.latency_millis)

    @admin.display(description=_("error"))
    def cause(self, run: Run) -> str:
        return Truncator(run.error).chars(100)

    @admin.action(description=_("Cancel the selected runs"))
    def cancel(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        active = runs.filter(finished_at=None).values_list("agent", "id")
        reason = f"Cancelled by {request.user.get_username()}."
        done = [AgentClient(agent).cancel(run_id, reason) for agent, run_id in active if not registry.is_managed(agent)]
        if any(done):
            messages.success(request, _("Runs cancelled: %(count)d.") % {"count": sum(done)})
        else:
            messages.warning(request, _("Nothing was cancelled. A run that has ended or is managed cannot be."))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request) and bool(_startable())

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = StartForm(request.POST or None)
        if run_id := form.start(request.user):
            messages.success(request, _("The run has started."))
            return redirect("admin:dynmodel_agent_run_change", run_id)
        signatures = [signature_of(name) for name, _label in _startable()]
        return self.page(request, "dynmodel/agent/start.html", _("Start a run"), form=form, signatures=signatures)

    def object_page(self, request: HttpRequest, run: Run) -> HttpResponse:
        if "fork" in request.GET:
            return self._fork_page(request, run)
        rating = RatingForm(request, run)
        if rating.is_bound:
            if rating.save():
                return redirect(request.get_full_path())
            messages.error(request, _("Your rating has not been saved. See the form at the end of the page."))
        elif request.method == "POST":
            self._act(request, run)
            return redirect(request.get_full_path())
        steps = Paginator(queries.tasks_of(run), DEFAULT_SIZE).get_page(request.GET.get("page"))
        state = queries.state_of(run)
        page = self.page(
            request,
            "dynmodel/agent/trace.html",
            str(run),
            run=run,
            state=state,
            took=self.took(run),
            is_managed=registry.is_managed(run.agent),
            questions=[(each, registry.is_managed(each.agent)) for each in state.pending_inputs[:MAX_SIZE]],
            can_fork=obstacle(run) is None,
            forks=self._forks(request, run),
            source=run.forked_from and self.get_queryset(request).filter(id=run.forked_from).first(),
            picture=graph_picture(run),
            steps=steps,
            timeline=timeline(run, queries.steps_of(list(steps))),
            streamed=list(run.chunks.order_by("-sequence")[:MAX_SIZE])[::-1],
            evaluations=without_hidden_runs(EvaluationRow.objects.filter(run_id=run.id), request.user).order_by(
                "created_at"
            )[:MAX_SIZE],
            rating=rating,
            keep=can_be_example(run) and KeepForm(run),
            carried_out=EvaluationRow.objects.filter(id=run.id).first(),
            evaluators=sorted(by_id) if run.finished_at and run.observed else (),
        )
        return self._if_readable(request, run, page)

    def _if_readable(self, request: HttpRequest, run: Run, page: HttpResponse) -> HttpResponse:
        """It may have read its first record while the page was made."""
        if not self.get_queryset(request).filter(id=run.id).exists():
            raise PermissionDenied
        return page

    def _forks(self, request: HttpRequest, run: Run) -> list[Run]:
        return list(self.get_queryset(request).filter(forked_from=run.id).order_by("-started_at")[:DEFAULT_SIZE])

    def _fork_page(self, request: HttpRequest, run: Run) -> HttpResponse:
        step = None
        with suppress(ValidationError):
            step = run.tasks.filter(id=request.GET["fork"]).first()
        cause = obstacle(run)
        if cause or step is None or step.node not in registry.agents[run.agent].nodes:
            messages.error(request, cause or _("That step does not exist, or its node no longer does."))
            return redirect(request.path)
        form = ForkForm(step, request.POST or None)
        if fork_id := form.fork(request.user):
            messages.success(request, _("The fork has started."))
            return redirect("admin:dynmodel_agent_run_change", fork_id)
        context = {"form": form, "run": run, "step": step, "signature": signature_of(run.agent, step.node)}
        page = self.page(
            request, "dynmodel/agent/fork.html", _("Fork a run"), forks=self._forks(request, run), **context
        )
        return self._if_readable(request, run, page)

    def _act(self, request: HttpRequest, run: Run) -> None:
        if "evaluator" not in request.POST:
            return self.cancel(request, Run.objects.filter(id=run.id))
        earlier = set(EvaluationRow.objects.filter(run_id=run.id).values_list("id", flat=True))
        try:
            evaluation = EvaluationClient().start(request.POST["evaluator"], run.id, retry=True, user=request.user)
        except DynmodelError as error:
            return messages.error(request, error.message)
        if evaluation.id not in earlier:
            return messages.success(request, _("The evaluation has started. Reload this page to see its outcome."))
        if evaluation.outcome is Outcome.VERDICT:
            return messages.info(request, _("That evaluator has already given its verdict on this run."))
        return messages.info(request, _("That evaluator is still at work on this run."))
