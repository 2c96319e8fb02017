"""Gives each admin request the screens of the version that is live when it arrives."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLResolver, clear_url_caches, reverse

from dynmodel.admin.site import EntitySite, site_with_entities
from dynmodel.admin.stale_forms import follow_rename
from dynmodel.errors import BusyError
from dynmodel.http.middleware import GetResponse
from dynmodel.storage.fields import APP_LABEL
from dynmodel.storage.locks import writing_rows
from dynmodel.storage.state import ModelState, current_state, is_current

__all__ = ["EntityAdminMiddleware"]


@dataclass(frozen=True)
class _Screens:
    state: ModelState
    site: EntitySite
    urlconf: ModuleType


class EntityAdminMiddleware:
    def __init__(self, get_response: GetResponse) -> None:
        self.get_response = get_response
        self._screens: _Screens | None = None
        self._building = threading.Lock()

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        prefix = reverse("admin:index", current_app=admin.site.name)
        if not request.path.startswith(prefix):
            return self.get_response(request)
        if request.method == "POST" and request.path.startswith(f"{prefix}{APP_LABEL}/") and request.user.is_active:
            try:
                with writing_rows() as state:
                    return follow_rename(request, f"{prefix}{APP_LABEL}/", state) or self._respond(request, state)
            except BusyError as error:
                return HttpResponse(error.message, status=503, content_type="text/plain")
        state = current_state()
        response = self._respond(request, state)
        if response.status_code == 500 and request.method == "GET" and not is_current(state):
            # Reads take no lock, so a publish can change a column under one.
            return self._respond(request, current_state())
        return response

    def _respond(self, request: HttpRequest, state: ModelState) -> HttpResponseBase:
        with self._building:
            if self._screens is None or self._screens.state is not state:
                site = site_with_entities(admin.site, state)
                self._screens = _Screens(state, site, _urlconf_with(site))
                # Django keeps a resolver for every URLconf that it has seen, and with it that version's classes.
                clear_url_caches()
            vars(request).update(urlconf=self._screens.urlconf, dynmodel_site=self._screens.site)
        return self.get_response(request)


def _urlconf_with(site: EntitySite) -> ModuleType:
    root, urlconf = import_module(settings.ROOT_URLCONF), ModuleType("dynmodel_urlconf")
    vars(urlconf).update(vars(root), urlpatterns=_replace_admin(root.urlpatterns, site))
    return urlconf


def _replace_admin(patterns: Sequence[Any], site: EntitySite) -> list[Any]:
    """The project's patterns, with those of `site` wherever it has mounted the admin."""
    replaced = []
    for each in patterns:
        if isinstance(each, URLResolver):
            is_admin = (each.app_name, each.namespace) == ("admin", site.name)
            inner = site.patterns if is_admin else _replace_admin(each.url_patterns, site)
            each = URLResolver(each.pattern, inner, each.default_kwargs, each.app_name, each.namespace)
        replaced.append(each)
    return replaced
