"""The addresses and menu entries of the screens that belong to no one entity."""

from collections.abc import Callable
from typing import Any

from django.contrib.admin import AdminSite
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext as _

from dynmodel.admin.changes.change_sets import RECENT_CHANGES, TRASH, may_see_changes
from dynmodel.admin.changes.pages import admin_url
from dynmodel.admin.changes.undoing import restore_view, revert_view, undo_view
from dynmodel.admin.screens import access_of
from dynmodel.storage.classes.fields import APP_LABEL


def change_routes(site: AdminSite) -> list[URLPattern]:
    """Among the entities' own, where a POST is a write transaction. No entity's name starts with an underscore."""
    routes: list[tuple[str, Callable[..., HttpResponse], str]] = [
        ("_changes/", RECENT_CHANGES.list_view, RECENT_CHANGES.route),
        ("_changes/<uuid:change_set>/", RECENT_CHANGES.detail_view, RECENT_CHANGES.detail_route),
        ("_changes/<uuid:change_set>/undo/", undo_view, RECENT_CHANGES.undo_route),
        ("_changes/<uuid:change_set>/<int:sequence>/revert/", revert_view, "dynmodel_revert"),
        ("_trash/", TRASH.list_view, TRASH.route),
        ("_trash/<uuid:change_set>/", TRASH.detail_view, TRASH.detail_route),
        ("_trash/<uuid:change_set>/restore/", restore_view, TRASH.undo_route),
    ]
    return [path(f"{APP_LABEL}/{route}", site.admin_view(view), name=name) for route, view, name in routes]


def menu_sections(request: HttpRequest) -> list[dict[str, Any]]:
    if not may_see_changes(access_of(request)):
        return []
    entries = [
        {
            "name": str(each.title),
            "object_name": each.route,
            "admin_url": admin_url(request, each.route),
            "view_only": True,
        }
        for each in (RECENT_CHANGES, TRASH)
    ]
    section = {"name": _("Changes"), "app_label": "dynmodel_changes", "has_module_perms": True}
    return [{**section, "app_url": entries[0]["admin_url"], "models": entries}]
