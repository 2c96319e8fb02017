"""The part of an entity's admin that lets its list be edited."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.utils.http import urlencode
from django.utils.timezone import get_current_timezone_name
from django.utils.translation import gettext_lazy

from dynmodel.admin.cells.describing import describe_column, describe_rows
from dynmodel.admin.cells.edit_selected import CONFIRM, EditSelected
from dynmodel.admin.cells.requests import MAX_ROWS
from dynmodel.admin.changes.pages import admin_url
from dynmodel.admin.changes.screens import ChangeScreens
from dynmodel.admin.kept_input import INPUT_IS_BACK, NOTHING_WAITING, RESUME_PARAMETER, ParkedForm
from dynmodel.admin.live import live_url
from dynmodel.admin.screens import access_of, searchable_admin
from dynmodel.admin.values.columns import ValueColumn
from dynmodel.records.transactions import write_transaction
from dynmodel.records.users import is_user_model
from dynmodel.storage.classes.entity_class import AttributeField, Record

Json = dict[str, Any]


class CellScreens(ChangeScreens):
    def cell_fields(self, request: HttpRequest) -> list[AttributeField]:
        """Those that the user may type into, in a record that they may add or change."""
        fields = self.entity_class.fields.values()
        may_write = self.may(request, "change") or self.may(request, "add")
        return [
            each for each in fields if may_write and each.attribute.type != "file" and self._takes_input(request, each)
        ]

    def cell_settings(self, request: HttpRequest, changelist: Any) -> Json:
        """What the script of a list's page starts with."""
        shown = [each.field for each in changelist.list_display if isinstance(each, ValueColumn)]
        may_add = self.may(request, "add")
        needed = [each for each in self.cell_fields(request) if may_add and each not in shown and _is_needed(each)]
        return self.describe_cells(request, shown, list(changelist.result_list)) | {
            "url": admin_url(request, "dynmodel_cells", self.entity_class.entity.uid),
            "live": live_url(request, self.entity_class),
            "signIn": admin_url(request, "index"),
            "csrf": get_token(request),
            "user": str(request.user.pk),
            "zone": get_current_timezone_name(),
            "mayAdd": may_add and bool(self.cell_fields(request)),
            "needed": self.describe_columns(request, needed),
            "maxRows": MAX_ROWS,
        }

    def describe_cells(
        self, request: HttpRequest, columns: Sequence[AttributeField | None], records: Sequence[Record]
    ) -> Json:
        access, fields = access_of(request), list(filter(None, columns))
        return {
            "version": access.state.number,
            "columns": self.describe_columns(request, columns),
            "rows": describe_rows(access, self.entity_class, fields, records, may_change=self.may(request, "change")),
        }

    def describe_columns(self, request: HttpRequest, columns: Iterable[AttributeField | None]) -> list[Json]:
        """None stands for the id."""
        editable = self.cell_fields(request)
        return [
            describe_column(each, is_editable=True, search=self._search_url(request, each))
            if each and each in editable
            else describe_column(each)
            for each in columns
        ]

    def _search_url(self, request: HttpRequest, field: AttributeField) -> str:
        access, target = access_of(request), field.attribute.to
        if target is None:
            return ""
        if not (
            searchable_admin(self.admin_site, access, target, request)
            if access.may_browse(target)
            else is_user_model(target)
        ):
            return ""
        query = {"app_label": self.opts.app_label, "model_name": str(self.opts.model_name), "field_name": field.name}
        return f"{admin_url(request, 'autocomplete')}?{urlencode(query)}"

    @cached_property
    def actions(self) -> list[str]:  # type: ignore[override]
        return [*super().actions, "edit_selected"]

    def has_edit_permission(self, request: HttpRequest) -> bool:
        return self.may(request, "change") and bool(self.cell_fields(request))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Also gives back the form of "Edit selected" that was sent after its sign-in had ended, as a preview."""
        if request.method != "GET" or RESUME_PARAMETER not in request.GET:
            return super().changelist_view(request, extra_context)
        query = request.GET.copy()
        parked = ParkedForm.find(request.user, query.pop(RESUME_PARAMETER)[-1])
        if not (parked and parked.data.getlist("action") == ["edit_selected"]):
            self.message_user(request, NOTHING_WAITING, messages.WARNING)
            return redirect(f"{request.path}?{query.urlencode()}")
        parked.data.pop(CONFIRM, None)
        sent = parked.as_sent(request)
        sent.GET = query  # type: ignore[assignment]
        self.message_user(request, INPUT_IS_BACK, messages.WARNING)
        with write_transaction(request.user, "admin", dry_run=True):
            return super().changelist_view(sent, extra_context)

    @admin.action(permissions=["edit"], description=gettext_lazy("Edit selected %(verbose_name_plural)s"))
    def edit_selected(self, request: HttpRequest, selection: QuerySet[Any]) -> HttpResponse:
        return EditSelected(self, request, self.cell_fields(request)).respond(selection)


def _is_needed(field: AttributeField) -> bool:
    attribute = field.attribute
    return attribute.required and attribute.default is None and attribute.default_formula is None
