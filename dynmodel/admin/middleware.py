"""Gives each admin request the screens of the version that is live when it arrives."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType

from django import db
from django.apps import apps
from django.conf import settings
from django.conf.urls.i18n import is_language_prefix_patterns_used
from django.contrib import admin, messages
from django.db.models import ProtectedError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.urls import clear_url_caches, get_script_prefix, get_urlconf, reverse
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.admin.ended_sign_in import respond_to_owner
from dynmodel.admin.kept_input import RESUME_PARAMETER, ParkedForm
from dynmodel.admin.resubmission import respond_once
from dynmodel.admin.site import EntitySite, site_with_entities
from dynmodel.admin.stale_forms import follow_rename
from dynmodel.admin.transfer import IMPORT_PATH
from dynmodel.admin.urlconf import urlconf_with
from dynmodel.admin.view_as import access_for, add_banner, refuse_write
from dynmodel.admin.zones import name_zone, zone_of_screen
from dynmodel.conf import is_standalone
from dynmodel.errors import BusyError, ProtectedRecordError, is_deadlock
from dynmodel.http.errors import OVERSIZED, busy_page, oversized, text_page
from dynmodel.http.middleware import GetResponse
from dynmodel.locations import OWN_LABELS
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.records.transactions import write_transaction
from dynmodel.schema.hosts import host_models
from dynmodel.storage.classes.fields import APP_LABEL
from dynmodel.storage.formulas import current_viewer
from dynmodel.storage.state import ModelState, current_state, is_current

__all__ = ["EntityAdminMiddleware"]

_OTHER_PAGES_WITH_MOMENTS = ("", "autocomplete/", "builder/")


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
        try:
            return self._route(request)
        except (BusyError, db.Error) as error:
            if page := busy_page(error):
                return page
            raise

    def _route(self, request: HttpRequest) -> HttpResponseBase:
        prefix = _admin_prefix(get_urlconf(settings.ROOT_URLCONF), get_script_prefix(), get_language())
        if not request.path.startswith(prefix):
            return self.get_response(request)
        state, path = current_state(), request.path.removeprefix(prefix)
        is_ours = is_standalone() or _is_own_screen(path) or _may_write_records(path, state)
        if request.method == "POST" and is_ours:
            try:
                # Read here, since a view or the CSRF check would answer with a bare "Bad Request".
                request.POST  # noqa: B018
            except OVERSIZED as error:
                return text_page(
                    f"{oversized(error).message} {_('Nothing was saved. Go back to see your input.')}", 400
                )
            is_about_records = path.startswith(f"{APP_LABEL}/") or _may_write_records(path, state)
            if is_about_records and (refusal := refuse_write(request)):
                return refusal
            with zone_of_screen(request):
                return respond_to_owner(request, lambda: self._dispatch(request, prefix, state))
        key = request.GET.get(RESUME_PARAMETER) if path.startswith(f"{APP_LABEL}/") else None
        parked = ParkedForm.find(request.user, key) if key else None
        moved = parked and follow_rename(request, parked.data, f"{prefix}{APP_LABEL}/", state)
        with zone_of_screen(request) if is_ours or path in _OTHER_PAGES_WITH_MOMENTS else nullcontext():
            return moved or self._dispatch(request, prefix, state)

    def _dispatch(self, request: HttpRequest, prefix: str, state: ModelState) -> HttpResponseBase:
        path = request.path.removeprefix(prefix)
        if request.method == "POST" and request.user.is_active:
            if _may_write_records(path, state):
                return respond_once(request, lambda: self._write(request, prefix))
            if _is_own_screen(path):
                return respond_once(request, lambda: self._respond(request, current_state()))
        if request.method != "GET":
            return self._respond(request, state)
        shows_records = request.path.startswith(f"{prefix}{APP_LABEL}/")
        while True:
            vars(request)["dynmodel_read_state"] = state
            response = self._respond(request, state)
            # Reads take no lock, so a publish can change a column under one.
            if not (shows_records or response.status_code >= 500) or is_current(state):
                return response
            state = current_state()

    def _write(self, request: HttpRequest, prefix: str) -> HttpResponseBase:
        rewind = _rewinder(request)

        @retry_deadlocks
        def attempt() -> HttpResponseBase:
            rewind()
            with write_transaction(request.user, "admin") as write:
                moved = follow_rename(request, request.POST, f"{prefix}{APP_LABEL}/", write.state)
                response = moved or self._respond(request, write.state)
                if deadlock := vars(request).get("dynmodel_deadlock"):
                    raise deadlock
                return response

        return attempt()

    def _respond(self, request: HttpRequest, state: ModelState) -> HttpResponseBase:
        with self._building:
            if self._screens is None or self._screens.state is not state:
                site = site_with_entities(admin.site, state)
                self._screens = _Screens(state, site, urlconf_with(site.name, site.patterns, site.entity_routes))
                # Django keeps a resolver for every URLconf that it has seen, and with it that version's classes.
                clear_url_caches()
                is_language_prefix_patterns_used.cache_clear()  # type: ignore[attr-defined]
            vars(request).update(urlconf=self._screens.urlconf, dynmodel_site=self._screens.site)
        access = vars(request)["dynmodel_access"] = access_for(request, state)
        token = current_viewer.set(access)
        try:
            return self.get_response(request)
        finally:
            current_viewer.reset(token)

    def process_template_response(self, request: HttpRequest, response: SimpleTemplateResponse) -> HttpResponse:
        name_zone(request, response)
        add_banner(request, response)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """Any view of the host's may delete a record that an entity protects, and it cannot know of that."""
        if is_deadlock(error):
            # Django wants a response from a view's exception. `_write` raises it again.
            vars(request)["dynmodel_deadlock"] = error
        if busy := busy_page(error):
            return busy
        if (state := vars(request).get("dynmodel_read_state")) and not is_current(state):
            # No fault to report: the page is about to be drawn again.
            return HttpResponse(status=503)
        refusal = error.__cause__ if isinstance(error, ProtectedError) else error
        if isinstance(refusal, ProtectedRecordError):
            return text_page(refusal.message, 409)
        return None


@lru_cache(maxsize=32)
def _admin_prefix(*all_that_it_depends_on: object) -> str:
    """Every request needs it, also one for the API."""
    return reverse("admin:index", current_app=admin.site.name)


def _rewinder(request: HttpRequest) -> Callable[[], None]:
    """The function that it returns takes from the request what a view has left on it since: notes and messages."""
    known, waiting = set(vars(request)), messages.get_messages(request)
    queued = getattr(waiting, "_queued_messages", [])
    count = len(queued)

    def rewind() -> None:
        for name in [name for name in vars(request) if name.startswith("dynmodel_") and name not in known]:
            del vars(request)[name]
        del queued[count:]

    return rewind


def _is_own_screen(path: str) -> bool:
    """Those of a host's own apps are left as they are, and so is signing in and out."""
    labels = apps.app_configs if is_standalone() else (*OWN_LABELS, "knox")
    return path.partition("/")[0] in (APP_LABEL, *labels)


def _may_write_records(path: str, state: ModelState) -> bool:
    if path.startswith(f"{APP_LABEL}/") and path.split("/", 2)[-1].startswith(IMPORT_PATH):
        return False
    hosts = (host_models()[label]._meta for label in state.layout.scope.incoming if label in host_models())
    return path.startswith((f"{APP_LABEL}/", *(f"{each.app_label}/{each.model_name}/" for each in hosts)))
