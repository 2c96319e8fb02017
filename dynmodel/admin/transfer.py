"""Export from an entity's list, and import into it."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from pydantic import BaseModel

from dynmodel.admin.changes.offers import with_undo
from dynmodel.admin.import_forms import MappingForm, UploadForm
from dynmodel.admin.listing.address import BadAddressError
from dynmodel.admin.listing.screens import ListScreens
from dynmodel.admin.screens import access_of
from dynmodel.errors import DynmodelError, InvalidArgumentError, NotFoundError, StaleBaselineError
from dynmodel.http.bodies import validated
from dynmodel.http.downloads import download
from dynmodel.publishing.consent import accepted_rows, format_confirmation, parse_confirmation
from dynmodel.records.automations.programs import EntityAutomations
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.records.saving import RACE
from dynmodel.records.transactions import write_transaction
from dynmodel.transfer.exporting import CONTENT_TYPES, export, is_readable
from dynmodel.transfer.jobs import import_job
from dynmodel.transfer.loading.mapping import Sheet, describe_sheets, writable
from dynmodel.transfer.loading.merging import Merge
from dynmodel.transfer.loading.preview import Merged
from dynmodel.transfer.options import Layout, Options
from dynmodel.transfer.progress import unreported
from dynmodel.transfer.sources import read_files
from dynmodel.transfer.staging import Stage

#: What follows an entity's name in the addresses of its import. Those views take the write lock themselves.
IMPORT_PATH = "import/"


class Upload(BaseModel):
    user: str
    entity_uid: str
    encoding: str | None
    delimiter: str | None = None
    header_row: int | None = None
    last_row: int | None = None
    sheets: list[Sheet]
    omissions: list[str]
    #: The positions of the sheets that have been imported.
    imported: list[int] = []


def _effects(merged: Merged) -> dict[str, int]:
    counts = {"added": merged.counts["added"], "updated": merged.counts["updated"]}
    return counts | {"skipped": merged.bad_rows.count, "emptied": merged.emptied_count}


def _exceeds_preview(request: HttpRequest, merged: Merged) -> bool:
    """The records, or the choices in the form, may have changed since the preview whose counts the form carries."""
    shown = accepted_rows([parse_confirmation(each) for each in request.POST.getlist("previewed")])
    return any(rows > shown.get(name, rows) for name, rows in _effects(merged).items())


def _refusal(request: HttpRequest, merged: Merged, form: MappingForm) -> str | None:
    if (count := merged.bad_rows.count) and not form.cleaned_data["skip_bad_rows"]:
        return ngettext(
            "The import was refused, since %(count)s row cannot be loaded. Nothing was saved.",
            "The import was refused, since %(count)s rows cannot be loaded. Nothing was saved.",
            count,
        ) % {"count": count}
    if _exceeds_preview(request, merged):
        return _("This would do more than the preview showed, so nothing was saved yet.")
    return None


class TransferScreens(ListScreens):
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
            "may_import": self._may_import(request),
            "entity_name": self.entity_class.entity.name,
        }
        return super().changelist_view(request, {**context, **(extra_context or {})})

    def export_view(self, request: HttpRequest, file_format: str) -> HttpResponseBase:
        try:
            selection, readable = (
                self.selection(request, ignoring=["readable"]),
                is_readable(request.GET.get("readable")),
            )
            records, columns = selection.queryset, selection.column_names if readable else None
            if selection.address.formulas:
                # An export has no time limit, but a user's formula must have one.
                records.count()
            pieces = export(
                self.entity_class, selection.access, records, file_format, readable=readable, columns=columns
            )
            name = f"{self.entity_class.entity.name}.{file_format}"
            return download(request, pieces, name, CONTENT_TYPES.get(file_format, ""))
        except BadAddressError as error:
            return self.refuse_address(request, error)
        except DynmodelError as error:
            self.message_user(request, error.message, messages.ERROR)
        query = request.GET.copy()
        query.pop("readable", None)
        return redirect(f"{self.list_url()}?{query.urlencode()}".removesuffix("?"))

    def upload_view(self, request: HttpRequest) -> HttpResponse:
        if not self._may_import(request):
            raise PermissionDenied
        form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
        try:
            if form.is_valid():
                options = validated(Options, form.layout)
                with Stage.receiving([form.cleaned_data["file"]]) as stage:
                    contents = read_files(stage.files, options)
                    upload = Upload(
                        user=str(request.user.pk),
                        entity_uid=self.entity_class.entity.uid,
                        **options.layout_of().model_dump(),
                        sheets=describe_sheets(contents.tables, options, unreported),
                        omissions=contents.omissions,
                    )
                    stage.write(upload)
                return redirect(self.list_url("mapping", stage.id, 0))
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
        may_fire = EntityAutomations.of(access.state, self.entity_class).follows_writes
        form = MappingForm(
            request.POST or None, upload.sheets[position], self.entity_class, attributes, access, may_fire=may_fire
        )
        merged = None
        try:
            if "discard" in request.POST:
                with stage.working():
                    stage.remove()
                return redirect(self.list_url("changelist"))
            if form.is_valid():
                merged, change_set = self._merge(request, stage, upload, position, form)
                if change_set:
                    counts = {name: merged.counts[name] for name in ("added", "updated", "unchanged")}
                    summary = _("%(added)s added, %(updated)s updated, %(unchanged)s unchanged, %(skipped)s skipped.")
                    summary %= {**counts, "skipped": merged.bad_rows.count}
                    messages.success(request, with_undo(request, summary, change_set))
                    if left := [at for at in range(len(upload.sheets)) if at not in upload.imported]:
                        return redirect(self.list_url("mapping", import_id, left[0]))
                    return redirect(self.list_url("changelist"))
        except DynmodelError as error:
            form.add_error(None, error.message)
        except IntegrityError:
            form.add_error(None, RACE)
        context = {"form": form, "upload": upload, "import_id": import_id, "position": position, "merged": merged}
        previewed = [format_confirmation(*each) for each in _effects(merged).items()] if merged else []
        return self._page(request, "dynmodel/import_mapping.html", previewed=previewed, **context)

    def progress_view(self, request: HttpRequest, import_id: UUID) -> HttpResponse:
        stage = Stage(import_id)
        try:
            self._upload(request, stage)
            progress = stage.progress
        except Http404:
            # A finished import removes its upload while the page is still asking.
            progress = None
        return JsonResponse({"progress": progress and progress.model_dump()})

    @retry_deadlocks
    def _merge(
        self, request: HttpRequest, stage: Stage, upload: Upload, position: int, form: MappingForm
    ) -> tuple[Merged, UUID | None]:
        """A preview does all that the import does, and is then rolled back. It has no change set."""
        access = access_of(request)
        with stage.working():
            upload.imported = stage.read(Upload).imported
            if position in upload.imported:
                raise InvalidArgumentError(_("This sheet has been imported already."))
            merge = Merge(
                entity_class=self.entity_class,
                access=access,
                table=read_files(stage.files, Options(**upload.model_dump(include=set(Layout.model_fields)))).tables[
                    position
                ],
                sheet=form.sheet,
                targets=form.targets,
                key=form.cleaned_data["key"] or None,
                notation=form.notation,
            )
            job = import_job(request.user, self.entity_class, is_preview="load" not in request.POST)
            with job, write_transaction(request.user, "import") as write:
                if write.state.stamp != access.state.stamp:
                    raise StaleBaselineError(_("The model has just changed. Check the columns, and try again."))
                merged = merge.run(
                    write, stage.write, fire_automations=form.cleaned_data.get("fire_automations", False)
                )
                if refusal := "load" in request.POST and _refusal(request, merged, form):
                    form.add_error(None, refusal)
                is_saved = "load" in request.POST and not refusal
                transaction.set_rollback(not is_saved)
            if is_saved:
                upload.imported.append(position)
                stage.write(upload)
                if len(upload.imported) == len(upload.sheets):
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

    def _page(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        title = _("Import %(name)s") % {"name": self.opts.verbose_name_plural}
        context = {**self.admin_site.each_context(request), "opts": self.opts, "title": title, **context}
        return TemplateResponse(request, template, context)
