"""The trash and the recent changes: each a list of change sets, with a page for what one of them holds."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dynmodel.admin.changes.offers import obstacle
from dynmodel.admin.changes.pages import PAGE_SIZE, Crumb, admin_url, entity_url, list_crumb, page
from dynmodel.admin.changes.rows import Row, change_rows
from dynmodel.admin.screens import access_of
from dynmodel.records.access import Access
from dynmodel.records.changelog.change_sets import IN_TRASH, ChangeSet, newest_change_sets, summarise
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import Change
from dynmodel.records.queries import is_record_id
from dynmodel.records.wording.changes import headlines, source_in_words

CHANGE_SETS_PER_PAGE = 25


def may_see_changes(access: Access) -> bool:
    return any(access.may("view", each.entity) for each in access.state.classes.values())


@dataclass(frozen=True)
class ChangeSetList:
    title: Any
    introduction: Any
    when_empty: Any
    #: A change set is listed if it has one of the changes in `listed`, and is described by those in `shown`.
    listed: Q
    shown: Q
    #: The names of the routes to the list, to one change set, and to taking that back.
    route: str
    detail_route: str
    undo_route: str
    undo_text: Any

    def crumb(self, request: HttpRequest) -> Crumb:
        return self.title, admin_url(request, self.route) if may_see_changes(access_of(request)) else None

    def list_view(self, request: HttpRequest) -> HttpResponse:
        access, name, before = access_of(request), request.GET.get("entity"), request.GET.get("before", "")
        entity_class = access.state.classes.get(name or "")
        if not may_see_changes(access):
            raise PermissionDenied
        if name and not (entity_class and access.may("view", entity_class.entity)):
            raise Http404
        reader, start = ChangeReader(access), int(before) if is_record_id(before) else None
        ids, older = newest_change_sets(reader.changes(entity_class).filter(self.listed), start, CHANGE_SETS_PER_PAGE)
        rows = self._rows(request, reader, summarise(reader, ids, self.shown))
        crumbs = [list_crumb(request, entity_class)] if entity_class else []
        return page(
            request,
            "change_sets",
            f"{self.title}: {crumbs[0][0]}" if crumbs else self.title,
            crumbs,
            crumb=self.title,
            screen=self,
            rows=rows,
            older=older,
            is_first=start is None,
            is_filtered=bool(entity_class),
        )

    def detail_view(self, request: HttpRequest, change_set: UUID) -> HttpResponse:
        reader = ChangeReader(access_of(request))
        found = self._rows(request, reader, summarise(reader, [change_set], self.shown))
        if not found:
            messages.warning(request, _("Those changes are not here. They may have been undone, or be too old."))
            return redirect(self.crumb(request)[1] or admin_url(request, "index"))
        changes = reader.of_change_set(change_set).filter(self.shown).order_by("is_side_effect", "id")
        paged = Paginator(changes, PAGE_SIZE).get_page(request.GET.get("page"))
        rows = [
            replace(row, buttons=self._erasing(request, reader, change))
            for change, row in zip(paged, change_rows(request, reader, list(paged)), strict=True)
        ]
        return page(
            request, "change_set", found[0].headline, [self.crumb(request)], whole=found[0], page=paged, rows=rows
        )

    def _erasing(self, request: HttpRequest, reader: ChangeReader, change: Change) -> list[Crumb]:
        is_in_trash = change.action == Change.Action.DELETE and change.has_values and not change.is_undone
        if not (is_in_trash and reader.access.user.is_superuser):
            return []
        return [(_("Erase for good"), entity_url(request, reader.entity_class(change), "erase", change.record_id))]

    def _rows(self, request: HttpRequest, reader: ChangeReader, change_sets: list[ChangeSet]) -> list[Row]:
        rows = []
        for each, (headline, *details) in zip(change_sets, headlines(reader, change_sets), strict=True):
            may_undo = each.pending and not obstacle(reader.access, each.pending)
            rows.append(
                Row(
                    each.occurred_at,
                    each.actor,
                    source_in_words(each.source),
                    headline,
                    url=admin_url(request, self.detail_route, each.id),
                    details=details,
                    is_undo=each.is_undo,
                    is_undone=not each.pending,
                    buttons=[(self.undo_text, admin_url(request, self.undo_route, each.id))] if may_undo else [],
                )
            )
        return rows


TRASH = ChangeSetList(
    title=gettext_lazy("Trash"),
    introduction=gettext_lazy("Restoring brings back all that one action deleted, with its links and files."),
    when_empty=gettext_lazy("The trash is empty."),
    listed=IN_TRASH,
    shown=IN_TRASH | Q(is_side_effect=True, is_undone=False, has_values=True),
    route="dynmodel_trash",
    detail_route="dynmodel_deleted",
    undo_route="dynmodel_restore_deleted",
    undo_text=gettext_lazy("Restore"),
)
RECENT_CHANGES = ChangeSetList(
    title=gettext_lazy("Recent changes"),
    introduction=gettext_lazy("Each row is one action. An undo shows what it would do before it does it."),
    when_empty=gettext_lazy("No record has been changed yet."),
    listed=Q(),
    shown=Q(),
    route="dynmodel_changes",
    detail_route="dynmodel_change_set",
    undo_route="dynmodel_undo",
    undo_text=gettext_lazy("Undo"),
)
