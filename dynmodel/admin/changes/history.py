"""The history of one record, which it keeps when it is deleted."""

from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from dynmodel.admin.changes.django_log import earlier_entries, earlier_row, hide_entities
from dynmodel.admin.changes.pages import PAGE_SIZE, entity_url, list_crumb, page
from dynmodel.admin.changes.rows import Row, change_rows
from dynmodel.admin.screens import access_of
from dynmodel.records.changelog.inline_history import history_with_inlines
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import Change
from dynmodel.records.names import record_names
from dynmodel.storage.classes.entity_class import EntityClass


@dataclass
class _Timeline:
    """For a paginator: the changes, and after them the entries from before there was a change log."""

    request: HttpRequest
    reader: ChangeReader
    changes: QuerySet[Change]
    earlier: QuerySet[LogEntry]
    own: tuple[str, int] | None = None

    def __post_init__(self) -> None:
        self._logged = self.changes.count()

    def __len__(self) -> int:
        return self._logged + self.earlier.count()

    def __getitem__(self, part: slice) -> list[Row]:
        rows = change_rows(self.request, self.reader, list(self.changes[part]), self.own)
        earlier = self.earlier[max(part.start - self._logged, 0) : max(part.stop - self._logged, 0)]
        return [*rows, *map(earlier_row, earlier)]

    def page(self) -> Any:
        return Paginator(self, PAGE_SIZE).get_page(self.request.GET.get("page"))


def history_page(request: HttpRequest, entity_class: EntityClass, key: int) -> HttpResponse | None:
    """None if there is no such record, and the log knows of none. The user may view the entity."""
    access, entity = access_of(request), entity_class.entity
    reader, exists = ChangeReader(access), access.rows(entity_class).filter(pk=key).exists()
    if not (exists or reader.changes(entity_class).filter(record_id=key).exists()):
        return None
    changes = history_with_inlines(reader, entity.name, key)
    rows = _Timeline(request, reader, changes, earlier_entries(entity_class, key), (entity.uid, key)).page()
    name = record_names(access, entity_class, [key])[key]
    crumbs = [
        list_crumb(request, entity_class),
        (name, entity_url(request, entity_class, "change", key) if exists else None),
    ]
    return page(
        request,
        "history",
        _("History of %(name)s") % {"name": name},
        crumbs,
        crumb=_("History"),
        page=rows,
        is_deleted=not exists,
        erase_url=entity_url(request, entity_class, "erase", key) if access.user.is_superuser else None,
    )


class HostHistory(admin.ModelAdmin):  # type: ignore[type-arg]
    """Mixed in ahead of the project's own ModelAdmin, whose page gains the changes of the inline records."""

    #: The host model's label.
    target: str

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        response, access = super().history_view(request, object_id, extra_context), access_of(request)
        if not isinstance(response, TemplateResponse) or not (context := response.context_data):
            return response
        hide_entities(context.get("action_list", ()), access.state)
        if record := context.get("object"):
            reader = ChangeReader(access)
            changes = history_with_inlines(reader, self.target, record.pk)
            if rows := _Timeline(request, reader, changes, LogEntry.objects.none()).page():
                context |= {"own_template": response.resolve_template(response.template_name), "page": rows}
                response.template_name = "dynmodel/changes/host_history.html"
        return response
