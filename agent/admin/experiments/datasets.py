"""The list of datasets, and the pages of one: its examples, its file, and its deletion."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Count, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils.http import content_disposition_header
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from agent.admin.arguments import signature_of
from agent.admin.experiments.examples import KeepForm, can_be_example, example_form
from agent.admin.experiments.forms import ClientForm, description_input, name_input
from agent.admin.experiments.wording import agent_label, input_of, value_line
from agent.builder.service_types import AGENT_NAME as BUILDER
from agent.experiments import DatasetClient, DatasetRecord, ExperimentClient
from agent.experiments.adapters import by_agent
from agent.experiments.models import DatasetRow
from agent.experiments.privacy import readable_examples
from agent.graph import agent_names, registry
from agent.graph.models import Run
from agent.records.readers import without_hidden_runs
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import InvalidArgumentError, NotFoundError
from dynmodel.http.paging import DEFAULT_SIZE
from dynmodel.management.files import read_text

_LIST, _PAGE = "admin:dynmodel_agent_datasetrow_changelist", "admin:dynmodel_agent_datasetrow_change"
_LATEST_EXPERIMENTS = 5


def _agents() -> list[tuple[str, str]]:
    names = {*by_agent, *(name for name in agent_names() if not registry.is_managed(name))}
    return [(name, agent_label(name)) for name in sorted(names)]


class DatasetForm(ClientForm):
    name = name_input(label=_("Name"))
    agent = forms.ChoiceField(label=_("Agent"), choices=_agents)
    description = description_input()


class DescriptionForm(ClientForm):
    description = description_input()


class UploadForm(ClientForm):
    file = forms.FileField(
        label=_("File"), help_text=_('JSON Lines, with one example on each line: {"args": [1, 2], "expected": 3}')
    )
    replace = forms.BooleanField(
        label=_("Replace the examples that the dataset has now"),
        help_text=_("Those that are not in the file are deleted. Private ones stay."),
        error_messages={"required": _("The dataset has examples, and the file would replace them.")},
    )

    def __init__(self, dataset: DatasetRow, *sent: Any) -> None:
        super().__init__(*sent)
        self._dataset = dataset
        if not dataset.examples.filter(source=None).exists():
            del self.fields["replace"]

    def load(self, user: Any) -> DatasetRecord | None:
        client, name = DatasetClient(user), self._dataset.name
        return self.attempt(lambda data: client.load(name, read_text(data["file"], data["file"].name)))


@admin.register(DatasetRow)
class DatasetAdmin(ReadOnlyAdmin):
    list_display = ("name", "for_agent", "size", "summary", "created_at")
    list_filter = ("agent",)
    search_fields = ("name", "description")
    ordering = ("name",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        datasets: QuerySet[Any] = super().get_queryset(request).annotate(size=Count("examples"))
        return datasets

    @admin.display(description=_("agent"), ordering="agent")
    def for_agent(self, dataset: DatasetRow) -> str:
        return agent_label(dataset.agent)

    @admin.display(description=_("examples"), ordering="size")
    def size(self, dataset: Any) -> int:
        return int(dataset.size)

    @admin.display(description=_("description"))
    def summary(self, dataset: DatasetRow) -> str:
        return Truncator(dataset.description).chars(100)

    def get_urls(self) -> list[Any]:
        views: list[tuple[str, Any, str]] = [
            ("keep/<uuid:run_id>/", self.keep_view, "keep_run"),
            ("<int:key>/examples/add/", self.example_view, "example_add"),
            ("<int:key>/examples/<int:example_id>/", self.example_view, "example"),
            ("<int:key>/describe/", self.describe_view, "dataset_describe"),
            ("<int:key>/download/", self.download_view, "dataset_download"),
            ("<int:key>/upload/", self.upload_view, "dataset_upload"),
            ("<int:key>/remove/", self.remove_view, "dataset_remove"),
        ]
        own = [path(route, self.gated(view), name=f"dynmodel_{name}") for route, view, name in views]
        return [*own, *super().get_urls()]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = DatasetForm(request.POST or None)
        if made := form.attempt(lambda data: DatasetClient(request.user).create(**data)):
            messages.success(request, _("The dataset has been made."))
            return redirect(_PAGE, get_object_or_404(DatasetRow, name=made.name).id)
        return self._form_page(request, _("Add a dataset"), form, _("Save"))

    def object_page(self, request: HttpRequest, dataset: Any) -> HttpResponse:
        readable = readable_examples(dataset.examples.order_by("id"), request.user)
        page = Paginator(readable, DEFAULT_SIZE).get_page(request.GET.get("page"))
        experiments = ExperimentClient().list(dataset=dataset.name, agent=dataset.agent, size=_LATEST_EXPERIMENTS)
        return self.page(
            request,
            "dynmodel/experiments/dataset.html",
            dataset.name,
            dataset=dataset,
            agent=agent_label(dataset.agent),
            page=page,
            rows=[(each, value_line(input_of(dataset.agent, each.args)), value_line(each.expected)) for each in page],
            hidden=dataset.size - page.paginator.count,
            has_private=readable.exclude(source=None).exists(),
            experiments=experiments,
        )

    def example_view(self, request: HttpRequest, key: int, example_id: int | None = None) -> HttpResponse:
        dataset, client = get_object_or_404(DatasetRow, id=key), DatasetClient(request.user)
        example = None
        if example_id is not None:
            with suppress(NotFoundError, InvalidArgumentError):
                example = client.example(dataset.name, example_id)
        if "delete" in request.POST and example:
            with suppress(NotFoundError):
                client.remove(dataset.name, example.id)
            messages.success(request, _("The example “%s” has been deleted.") % example.name)
            return redirect(_PAGE, key)
        form = example_form(dataset, example, request.POST or None)
        if example_id is not None and example is None:
            # What they typed is not saved as a new one, which could make a private example's values public.
            messages.error(request, _("That example has been deleted, or you may not read it."))
            if not form.is_bound or "delete" in request.POST:
                return redirect(_PAGE, key)
        elif saved := form.save(request.user):
            messages.success(request, _("The example “%s” has been saved.") % saved.name)
            if warning := form.warning():
                messages.warning(request, warning)
                return redirect("admin:dynmodel_example", key, saved.id)
            return redirect(_PAGE, key)
        has_signature = dataset.agent != BUILDER and dataset.agent in registry.agents
        return self.page(
            request,
            "dynmodel/experiments/example.html",
            example.name if example else _("Add an example"),
            dataset=dataset,
            example=example,
            form=form,
            run=example and example.run_id and _runs(request).filter(id=example.run_id).first(),
            signature=has_signature and signature_of(dataset.agent),
        )

    def keep_view(self, request: HttpRequest, run_id: UUID) -> HttpResponse:
        if (run := _runs(request).filter(id=run_id).first()) is None or not can_be_example(run):
            messages.error(request, _("That run cannot be an example. It has not ended, or is no longer there."))
            return redirect(_LIST)
        form = KeepForm(run, request.POST or None)
        if form.is_bound and "name" not in request.POST and len(form.names) > 1:
            return redirect(request.path)
        if kept := form.save(request.user):
            name, example = kept
            advice = _("The run is an example in “%s”. If its result was wrong, correct what is expected.")
            messages.success(request, advice % name)
            if run.metadata and run.agent != BUILDER:
                messages.info(request, _("An example has no metadata. If the agent needs it, give it to the variants."))
            return redirect("admin:dynmodel_example", get_object_or_404(DatasetRow, name=name).id, example.id)
        return self.page(request, "dynmodel/experiments/keep.html", _("Add to a dataset"), keep=form)

    def describe_view(self, request: HttpRequest, key: int) -> HttpResponse:
        dataset = get_object_or_404(DatasetRow, id=key)
        form = DescriptionForm(request.POST or None, initial={"description": dataset.description})
        if form.attempt(lambda data: DatasetClient(request.user).describe(dataset.name, **data)):
            messages.success(request, _("The description has been saved."))
            return redirect(_PAGE, key)
        return self._form_page(request, _("Edit the description"), form, _("Save"), dataset=dataset)

    def download_view(self, request: HttpRequest, key: int) -> HttpResponse:
        name = get_object_or_404(DatasetRow, id=key).name
        headers = {"Content-Disposition": content_disposition_header(True, f"{name}.jsonl")}
        try:
            return HttpResponse(DatasetClient(request.user).dump(name), "application/jsonl", headers=headers)
        except NotFoundError:
            raise Http404 from None

    def upload_view(self, request: HttpRequest, key: int) -> HttpResponse:
        dataset = get_object_or_404(DatasetRow, id=key)
        form = UploadForm(dataset, *((request.POST, request.FILES) if request.method == "POST" else ()))
        if loaded := form.load(request.user):
            messages.success(request, _("The file has been loaded. Examples now: %d.") % loaded.examples)
            return redirect(_PAGE, key)
        return self._form_page(request, _("Upload a file"), form, _("Upload"), dataset=dataset)

    def remove_view(self, request: HttpRequest, key: int) -> HttpResponse:
        dataset = get_object_or_404(DatasetRow, id=key)
        if request.method == "POST":
            with suppress(NotFoundError):
                DatasetClient(request.user).delete(dataset.name)
            messages.success(request, _("The dataset “%s” has been deleted.") % dataset.name)
            return redirect(_LIST)
        warning = _("This deletes the dataset with all its examples (%d), and cannot be undone. Its experiments stay.")
        context = {"dataset": dataset, "warning": warning % dataset.examples.count()}
        return self._form_page(request, _("Delete the dataset"), None, _("Delete"), **context)

    def _form_page(self, request: HttpRequest, title: Any, form: Any, button: Any, **context: Any) -> HttpResponse:
        return self.page(request, "dynmodel/experiments/form.html", title, form=form, button=button, **context)


def _runs(request: HttpRequest) -> QuerySet[Run]:
    return without_hidden_runs(Run.objects.defer("args", "result"), request.user)
