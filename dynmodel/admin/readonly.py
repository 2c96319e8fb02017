from typing import Any

from django.http import HttpRequest

from dynmodel.admin.inputs import OwnFiltersAdmin
from dynmodel.http.gate import can_manage_model


class ReadOnlyAdmin(OwnFiltersAdmin):
    """Shown to whoever passes the gate, and changed by nobody."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return can_manage_model(request.user)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return can_manage_model(request.user)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
