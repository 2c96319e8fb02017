"""The list of experiments, the page of one, and the page that starts one."""

from contextlib import suppress
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.http import urlencode
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from agent.admin.experiments.comparing import comparison_context
from agent.admin.experiments.starting import ExperimentForm
from agent.admin.experiments.wording import agent_label
from agent.experiments import ExperimentClient
from agent.experiments.models import DatasetRow, ExperimentRow
from agent.experiments.privacy import readable_examples
from agent.experiments.summaries import experiment_record, summarise
from agent.graph.models import Run
from agent.graph.results import ACTIVE
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import DynmodelError, NotFoundError

_LIST, _PAGE = "admin:dynmodel_agent_experimentrow_changelist", "admin:dynmodel_agent_experimentrow_change"


@admin.register(ExperimentRow)
class ExperimentAdmin(ReadOnlyAdmin):
    list_display = ("title", "dataset", "badge", "passes", "created_at")
    list_filter = ("dataset", "agent", "created_at")
    search_fields = ("dataset", "description")
    ordering = ("-created_at",)
    list_per_page = 25

    @admin.display(description=_("experiment"))
    def title(self, experiment: ExperimentRow) -> str:
        return Truncator(experiment.description).chars(80) or _("Experiment on %s") % experiment.dataset

    @admin.display(description=_("status"))
    def badge(self, experiment: ExperimentRow) -> str:
        return render_to_string("dynmodel/experiments/status.html", {"experiment": experiment})

    @admin.display(description=_("passed"))
    def passes(self, experiment: ExperimentRow) -> str:
        variants = (summarise(experiment, each) for each in experiment.variants)
        lines = ((_("%(name)s: %(passed)d of %(runs)d") % dict(each),) for each in variants)
        return format_html_join("", "<div>{}</div>", lines)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        title = _("Start an experiment")
        if (dataset := DatasetRow.objects.filter(name=request.GET.get("dataset", "")).first()) is None:
            datasets = [(each, agent_label(each.agent)) for each in DatasetRow.objects.order_by("name")]
            return self.page(request, "dynmodel/experiments/choose.html", title, datasets=datasets)
        earlier = self.get_object(request, request.GET["again"]) if "again" in request.GET else None
        form = ExperimentForm(dataset, earlier, request.POST or None)
        if started := form.start(request.user):
            messages.success(request, _("The experiment has started."))
            # One that is run again is there to be held against the first.
            query = earlier and urlencode({"baseline": f"{earlier.id}:{earlier.variants[0]['name']}"})
            return redirect(reverse(_PAGE, args=[started.id]) + (f"?{query}" if query else ""))
        examples = readable_examples(dataset.examples.all(), request.user).count()
        return self.page(request, "dynmodel/experiments/start.html", title, dataset=dataset, form=form, size=examples)

    def object_page(self, request: HttpRequest, experiment: ExperimentRow) -> HttpResponse:
        with suppress(NotFoundError):
            return self._act(request, experiment) if request.method == "POST" else self._show(request, experiment)
        messages.error(request, _("That experiment has been deleted."))
        return redirect(_LIST)

    def _show(self, request: HttpRequest, experiment: ExperimentRow) -> HttpResponse:
        active = Run.objects.filter(experiment_id=experiment.id, status__in=ACTIVE).defer("args", "result")
        waiting = [] if experiment.finished_at else active[: experiment.parallelism]
        return self.page(
            request,
            "dynmodel/experiments/experiment.html",
            self.title(experiment),
            experiment=experiment_record(experiment),
            dataset=DatasetRow.objects.filter(name=experiment.dataset, agent=experiment.agent).first(),
            agent=agent_label(experiment.agent),
            is_queued=bool(waiting) and all(each.is_queued() for each in waiting),
            **comparison_context(
                experiment, request.user, request.GET.get("baseline", ""), request.GET.get("page", "")
            ),
        )

    def _act(self, request: HttpRequest, experiment: ExperimentRow) -> HttpResponse:
        client = ExperimentClient(request.user)
        if "delete" in request.POST:
            try:
                client.delete(experiment.id)
            except DynmodelError as error:
                messages.error(request, error.message)
            else:
                messages.success(request, _("The experiment has been deleted."))
                return redirect(_LIST)
        elif client.cancel(experiment.id):
            messages.success(request, _("The experiment has been cancelled. Its results so far stay."))
        else:
            messages.info(request, _("The experiment had already ended."))
        return redirect(request.get_full_path())
