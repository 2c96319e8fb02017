"""Puts these screens in the place of Django's own, in the admin of an entity."""

from functools import cached_property
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.models import ADDITION, CHANGE
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dynmodel.admin.changes.deleting import confirm_deletion
from dynmodel.admin.changes.django_log import log_action
from dynmodel.admin.changes.erasing import erase_view
from dynmodel.admin.changes.history import history_page
from dynmodel.admin.changes.offers import OffersUndo
from dynmodel.admin.changes.pages import entity_url
from dynmodel.admin.screens import RecordScreens
from dynmodel.records.queries import is_record_id
from dynmodel.records.wording.labels import counted_records

_DELETE_ACTION = "delete_selected"


class ChangeScreens(RecordScreens, OffersUndo):
    def get_urls(self) -> list[URLPattern]:
        name, view = f"{self.opts.app_label}_{self.opts.model_name}_erase", self.admin_site.admin_view(erase_view)
        return [path("<int:key>/erase/", view, {"entity_class": self.entity_class}, name=name), *super().get_urls()]

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        found = history_page(request, self.entity_class, int(object_id)) if is_record_id(object_id) else None
        return found or self._missing(request, object_id)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        record = self.get_object(request, unquote(object_id))
        if not self.has_delete_permission(request, record):
            raise PermissionDenied
        if record is None:
            return self._missing(request, object_id)
        key, name = record.pk, str(record)
        back = entity_url(request, self.entity_class, "change", key) if self.has_view_permission(request) else None
        return confirm_deletion(
            request,
            self.entity_class,
            [key],
            bool(request.POST),
            lambda count: self.response_delete(request, name, key),
            back,
        )

    @cached_property
    def actions(self) -> list[str]:  # type: ignore[override]
        """Ours takes the place of the site's action of that name, unless the project has switched that off."""
        return [each[0] for each in self.admin_site.actions if each[0] == _DELETE_ACTION]

    @admin.action(permissions=["delete"], description=gettext_lazy("Delete selected %(verbose_name_plural)s"))
    def delete_selected(self, request: HttpRequest, selection: QuerySet[Any]) -> HttpResponse:
        def report(count: int) -> HttpResponse:
            text = _("Successfully deleted %(records)s.") % {"records": counted_records(self.entity_class, count)}
            self.message_user(request, text, messages.SUCCESS)
            return redirect(back)

        back, keys = request.get_full_path(), set(selection.order_by().values_list("pk", flat=True))
        if not keys:
            self.message_user(request, _("The selected records are gone already."), messages.WARNING)
            return redirect(back)
        return confirm_deletion(request, self.entity_class, keys, bool(request.POST.get("post")), report, back)

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        log_action(request, self.entity_class, [obj.pk], ADDITION)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        log_action(request, self.entity_class, [obj.pk], CHANGE)

    def _missing(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self._get_obj_does_not_exist_redirect(request, self.opts, object_id)  # type: ignore[attr-defined,no-any-return]
