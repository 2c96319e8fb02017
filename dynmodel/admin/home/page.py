"""What the home page and the menu show beside Django's list of apps."""

from itertools import islice
from typing import Any

from django.contrib.admin import AdminSite
from django.http import HttpRequest
from django.urls import URLPattern, path
from django.utils.translation import gettext as _

from dynmodel.admin.changes.pages import admin_url
from dynmodel.admin.home.search import search_page, searched_entities
from dynmodel.admin.home.starter import offers_starter, starter_view
from dynmodel.admin.reports.views import cards, offered_reports, report_routes
from dynmodel.admin.screens import access_of
from dynmodel.locations import OWN_LABELS
from dynmodel.storage.classes.fields import APP_LABEL

MAX_HOME_REPORTS = 12
#: The apps that run an installation, as against those that hold its data. `menu.css` lists them too.
_ADMINISTRATION = (*OWN_LABELS, "auth", "knox", "axes")
_OVERVIEW = "dynmodel_overview"


def home_routes(site: AdminSite) -> list[URLPattern]:
    return [
        path(f"{APP_LABEL}/_search/", site.admin_view(search_page), name="dynmodel_search"),
        path("dynmodel/starter/", site.admin_view(starter_view), name="dynmodel_starter"),
        *report_routes(site),
    ]


def arranged_menu(request: HttpRequest, apps: list[Any]) -> list[Any]:
    """With the search and the reports first, and the administration after all the data."""
    entries = [("dynmodel_search", _("Search"))] if searched_entities(access_of(request)) else []
    entries += [("dynmodel_reports", _("Reports"))] if entries and any(offered_reports(request)) else []
    models = [
        {"name": name, "object_name": route, "admin_url": admin_url(request, route), "view_only": True}
        for route, name in entries
    ]
    overview = [
        {"name": _("Overview"), "app_label": _OVERVIEW, "app_url": each["admin_url"], "models": models}
        for each in models[-1:]
    ]
    return [*overview, *sorted(apps, key=_is_administration)]


def home_context(request: HttpRequest, apps: list[Any]) -> dict[str, Any]:
    """For `dynmodel/index.html`."""
    reports = list(islice(offered_reports(request), MAX_HOME_REPORTS + 1))
    data = [each for each in apps if each["app_label"] != _OVERVIEW and not _is_administration(each)]
    administration = list(filter(_is_administration, apps))
    return {
        "offers_starter": offers_starter(request),
        "offers_search": bool(searched_entities(access_of(request))),
        "cards": cards(request, reports[:MAX_HOME_REPORTS]) if reports else None,
        "has_more_reports": len(reports) > MAX_HOME_REPORTS,
        # With no data, the administration is all that there is to list.
        "main_apps": data or administration,
        "administration_apps": administration if data else [],
    }


def _is_administration(app: dict[str, Any]) -> bool:
    return app["app_label"] in _ADMINISTRATION
