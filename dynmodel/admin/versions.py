"""The versions: who published what, the difference between any two, and restoring one."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.errors import DynmodelError, StaleBaselineError
from dynmodel.http.paging import MAX_SIZE
from dynmodel.publishing import ConfirmationRequiredError, restore
from dynmodel.publishing.consent import parse_confirmation
from dynmodel.publishing.outcome import versions_since
from dynmodel.review import review_restore
from dynmodel.schema import Document, diff
from dynmodel.schema.text_diff import text_diff
from dynmodel.storage.models import Version
from dynmodel.storage.state import current_state


@admin.register(Version)
class VersionAdmin(ReadOnlyAdmin):
    list_display = ("title", "created_date", "author_name", "summary")
    search_fields = ("author_name", "changes")
    actions = ("compare",)
    change_list_template = "dynmodel/versions/list.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer("document")

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        live = current_state().number

        @admin.display(description=_("version"), ordering="number")
        def title(version: Version) -> str:
            mark = format_html(' <span class="badge SUCCEEDED">{}</span>', _("Live")) if version.number == live else ""
            return format_html("{}{}", _title(version.number), mark)

        return [title, *self.list_display[1:]]

    def get_urls(self) -> list[URLPattern]:
        return [
            path("compare/", self.gated(self.compare_page), name="dynmodel_version_compare"),
            path("<uuid:version_id>/restore/", self.gated(self.restore_page), name="dynmodel_version_restore"),
            *super().get_urls(),
        ]

    @admin.display(description=_("version"))
    def title(self, version: Version) -> str:
        return _title(version.number)

    @admin.display(description=_("changes"))
    def summary(self, version: Version) -> str:
        restores = [_("Restores version %d") % version.restores] if version.restores else []
        return Truncator("; ".join([*restores, *(change["message"] for change in version.changes[:5])])).chars(140)

    @admin.action(description=_("Compare the two selected versions"))
    def compare(self, request: HttpRequest, versions: QuerySet[Version]) -> HttpResponse | None:
        numbers = sorted(versions.values_list("number", flat=True)[:3])
        if len(numbers) != 2:
            messages.warning(request, _("Select exactly two versions to compare."))
            return None
        return redirect(f"{reverse('admin:dynmodel_version_compare')}?from={numbers[0]}&to={numbers[1]}")

    def object_page(self, request: HttpRequest, version: Version) -> HttpResponse:
        context = {
            "version": version,
            "live": current_state().number,
            **_difference(version.number - 1, version.number),
        }
        return self.page(request, "dynmodel/versions/version.html", _title(version.number), **context)

    def compare_page(self, request: HttpRequest) -> HttpResponse:
        live = current_state().number
        numbers = [
            _number(request.GET.get(key, str(usual)), live) for key, usual in (("from", max(live - 1, 0)), ("to", live))
        ]
        context = {"start": numbers[0], "end": numbers[1], "live": live, **_difference(*numbers)}
        return self.page(request, "dynmodel/versions/compare.html", _("Compare versions"), **context)

    def restore_page(self, request: HttpRequest, version_id: UUID) -> HttpResponse:
        """The form names the version that was live in its review, so a publish since then stops it."""
        version, error = get_object_or_404(Version, id=version_id), None
        if request.method == "POST":
            baseline = None
            with suppress(ValueError):
                baseline = UUID(request.POST.get("baseline", ""))
            try:
                published_id = _restore_once(request, version, baseline)
            except ConfirmationRequiredError:
                error = gettext(
                    "This affects more than you have accepted, so it must be confirmed again. Nothing was changed."
                )
            except DynmodelError as refusal:
                error = refusal.message
            else:
                messages.success(request, _("Version %d is restored.") % version.number)
                return redirect("admin:dynmodel_version_change", published_id)
        state = current_state()
        return self.page(
            request,
            "dynmodel/versions/restore.html",
            _("Restore version %d") % version.number,
            version=version,
            error=error,
            baseline=state.version_id,
            review=review_restore(version.id, baseline_version_id=state.version_id),
            **_difference(state.number, version.number),
        )


def _restore_once(request: HttpRequest, version: Version, baseline: UUID | None) -> UUID | None:
    """Returns the new version's id, also if an earlier sending of the form has made it and its answer was lost."""
    confirm = [parse_confirmation(each) for each in request.POST.getlist("confirm")]
    try:
        return restore(version.id, baseline_version_id=baseline, author=request.user, confirm=confirm).version_id
    except StaleBaselineError:
        newer = list(versions_since(baseline).values_list("id", "author_id", "restores"))
        if [each[1:] for each in newer] == [(request.user.pk, version.number)]:
            return newer[0][0]
        if all(author_id == request.user.pk for _id, author_id, _restores in newer):
            raise StaleBaselineError(gettext("You have published since the review. This is the new one.")) from None
        raise StaleBaselineError(gettext("Someone has published since the review. This is the new one.")) from None


def _title(number: int) -> str:
    return _("Version %d") % number


def _number(text: str, live: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) <= live):
        raise Http404
    return int(text)


def _difference(start: int, end: int) -> dict[str, Any]:
    """Version 0 is the empty model."""
    before, after = (get_object_or_404(Version, number=each).read() if each else Document() for each in (start, end))
    changes = diff(before, after)
    return {"changes": changes[:MAX_SIZE], "more": max(len(changes) - MAX_SIZE, 0), "lines": text_diff(before, after)}
