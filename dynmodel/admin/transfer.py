"""Export from an entity's list, and import into it."""

from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext as _
from pydantic import BaseModel

from dynmodel.admin.changes.offers import with_undo
from dynmodel.admin.import_forms import MappingForm, UploadForm
from dynmodel.admin.screens import RecordScreens, access_of
from dynmodel.errors import DynmodelError, NotFoundError, StaleBaselineError
from dynmodel.http.bodies import validated
from dynmodel.http.downloads import download
from dynmodel.publishing.consent import accepted_rows, format_confirmation, parse_confirmation
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.records.saving import RACE
from dynmodel.records.transactions import write_transaction
from dynmodel.transfer.exporting import CONTENT_TYPES, export
from dynmodel.transfer.loading.mapping import Sheet, describe_sheets, writable
from dynmodel.transfer.loading.merging import Merge, Merged
from dynmodel.transfer.options import Options
from dynmodel.transfer.progress import unreported
from dynmodel.transfer.sources import read_files
from dynmodel.transfer.staging import Stage

#: What follows an entity's name in the addresses of its import. Those views take the write lock themselves.
IMPORT_PATH = "import/"


class Upload(BaseModel):
    user: str
    entity_uid: str
    encoding: str | None
    sheets: list[Sheet]
    omissions: list[str]


def _effects(merged: Merged) -> dict[str, int]:
    return {"added": merged.counts["added"], "updated": merged.counts["updated"], "skipped": merged.bad_rows.count}


def _exceeds_preview(request: HttpRequest, merged: Merged) -> bool:
    """The records, or the choices in the form, may have changed since the preview whose counts the form carries."""
    shown = accepted_rows([parse_confirmation(each) for each in request.POST.getlist("previewed")])
    return any(rows > shown.get(name, rows) for name, rows in _effects(merged).items())


class TransferScreens(RecordScreens, admin.ModelAdmin):  # type: ignore[type-arg]
    change_list_template = "dynmodel/record_list.html"

    def get_urls(self) -> list[URLPattern]:
        routes: list[tuple[str, Any, str]] = [
            ("export/<slug:file_format>/", self.export_view, "export"),
            (IMPORT_PATH, self.upload_view, "import"),
            (f"{IMPORT_PATH}<uuid:import_id>/<int:position>/", self.mapping_view, "mapping"),
            (f"{IMPORT_PATH}<uuid:import_id>/progress/", self.progress_view, "progress"),
        ]
        prefix, guard = f"{self.opts.app_label}_{self.opts.model_name}", self.admin_site.admin_view
        return [
            *(path(route, guard(view), name=f"{prefix}_{name}") for route, view, name in routes),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        context = {
            "export_formats": list(CONTENT_TYPES),
            "may_import": self._may_import(request),
            "entity_name": self.entity_class.entity.name,
        }
        return super().changelist_view(request, {**context, **(extra_context or {})})

    def export_view(self, request: HttpRequest, file_format: str) -> HttpResponseBase:
        if not self.may(request, "view"):
            raise PermissionDenied
        try:
            records = self.get_changelist_instance(request).queryset
            pieces = export(self.entity_class, access_of(request), records, file_format)
            name = f"{self.entity_class.entity.name}.{file_format}"
            return download(request, pieces, name, CONTENT_TYPES.get(file_format, ""))
        except IncorrectLookupParameters:
            self.message_user(request, _("The list's filters are not valid. Nothing was exported."), messages.ERROR)
        except DynmodelError as error:
            self.message_user(request, error.message, messages.ERROR)
        return redirect(self._url("changelist"))

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        if not self._may_import(request):
            raise PermissionDenied
        form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
        try:
            if form.is_valid():
                options = validated(Options, {"encoding": form.cleaned_data["encoding"] or None})
                with Stage.receiving([form.cleaned_data["file"]]) as stage:
                    contents = read_files(stage.files, options.encoding)
                    upload = Upload(
                        user=str(request.user.pk),
                        entity_uid=self.entity_class.entity.uid,
                        encoding=options.encoding,
                        sheets=describe_sheets(contents.tables, options, unreported),
                        omissions=contents.omissions,
                    )
                    stage.write(upload)
                return redirect(self._url("mapping", stage.id, 0))
        except DynmodelError as error:
            form.add_error("file", error.message)
        return self._page(request, "dynmodel/import_upload.html", form=form)

    def mapping_view(self, request: HttpRequest, import_id: UUID, position: int) -> HttpResponse:
        stage, access = Stage(import_id), access_of(request)
        upload = self._upload(request, stage)
        if position >= len(upload.sheets):
            raise Http404
        shown_only = self.entity_class.entity.views.form.read_only
        attributes = [each for each in writable(self.entity_class, access) if each.attribute.name not in shown_only]
        form, merged = MappingForm(request.POST or None, upload.sheets[position], attributes, access), None
        try:
            if "discard" in request.POST:
                with stage.working():
                    stage.remove()
                return redirect(self._url("changelist"))
            if form.is_valid():
                merged, change_set = self._merge(request, stage, upload, position, form)
                if change_set:
                    counts = {name: merged.counts[name] for name in ("added", "updated", "unchanged")}
                    summary = _("%(added)s added, %(updated)s updated, %(unchanged)s unchanged, %(skipped)s skipped.")
                    summary %= {**counts, "skipped": merged.bad_rows.count}
                    messages.success(request, with_undo(request, summary, change_set))
                    return redirect(self._url("changelist"))
        except DynmodelError as error:
            form.add_error(None, error.message)
        except IntegrityError:
            form.add_error(None, RACE)
        context = {"form": form, "upload": upload, "import_id": import_id, "position": position, "merged": merged}
        previewed = [format_confirmation(*each) for each in _effects(merged).items()] if merged else []
        return self._page(request, "dynmodel/import_mapping.html", previewed=previewed, **context)

    def progress_view(self, request: HttpRequest, import_id: UUID) -> HttpResponse:
        stage = Stage(import_id)
        self._upload(request, stage)
        progress = stage.progress
        return JsonResponse({"progress": progress and progress.model_dump()})

    @retry_deadlocks
    def _merge(
        self, request: HttpRequest, stage: Stage, upload: Upload, position: int, form: MappingForm
    ) -> tuple[Merged, UUID | None]:
        """A preview does all that the import does, and is then rolled back. It has no change set."""
        access = access_of(request)
        with stage.working():
            merge = Merge(
                entity_class=self.entity_class,
                access=access,
                table=read_files(stage.files, upload.encoding).tables[position],
                sheet=form.sheet,
                targets=form.targets,
                key=form.cleaned_data["key"] or None,
                notation=form.notation,
            )
            with write_transaction(request.user, "import") as write:
                if write.state.stamp != access.state.stamp:
                    raise StaleBaselineError(_("The model has just changed. Check the columns, and try again."))
                merged = merge.run(write, stage.write)
                is_saved = "load" in request.POST and (form.cleaned_data["skip_bad_rows"] or not merged.bad_rows.count)
                if is_saved and _exceeds_preview(request, merged):
                    is_saved = False
                    form.add_error(None, _("This would do more than the preview showed, so nothing was saved yet."))
                transaction.set_rollback(not is_saved)
            if is_saved:
                stage.remove()
        return merged, write.change_set if is_saved else None

    def _may_import(self, request: HttpRequest) -> bool:
        """A preview tells which records exist, so it also takes the right to view them."""
        return self.may(request, "view") and (self.may(request, "add") or self.may(request, "change"))

    def _upload(self, request: HttpRequest, stage: Stage) -> Upload:
        if not self._may_import(request):
            raise PermissionDenied
        try:
            upload = stage.read(Upload)
        except NotFoundError as error:
            raise Http404(error.message) from None
        if (upload.user, upload.entity_uid) != (str(request.user.pk), self.entity_class.entity.uid):
            raise Http404
        return upload

    def _url(self, name: str, *arguments: Any) -> str:
        return reverse(f"{self.admin_site.name}:{self.opts.app_label}_{self.opts.model_name}_{name}", args=arguments)

    def _page(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        title = _("Import %(name)s") % {"name": self.opts.verbose_name_plural}
        context = {**self.admin_site.each_context(request), "opts": self.opts, "title": title, **context}
        return TemplateResponse(request, template, context)
