"""The project's own admin site as one version of the model sees it.

Each version gets a copy of the site with its entities added. The original is never changed, so requests on
different versions can run side by side.
"""

from copy import copy
from functools import partial
from typing import Any, cast

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import NoReverseMatch, URLPattern, URLResolver, path, reverse
from django.utils.text import capfirst
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.admin.autocomplete import link_choices
from dynmodel.admin.cells.views import cell_route
from dynmodel.admin.changes.django_log import RecentActions
from dynmodel.admin.changes.history import HostHistory
from dynmodel.admin.changes.routes import change_routes, menu_sections
from dynmodel.admin.entities import EntityAdmin
from dynmodel.admin.form_pages import KeepsInput
from dynmodel.admin.home.page import arranged_menu, home_context, home_routes
from dynmodel.admin.hosts import HostAdmin
from dynmodel.admin.moments import use_moment_inputs
from dynmodel.admin.retired import retired_page
from dynmodel.admin.tokens import api_docs_url
from dynmodel.admin.urlconf import EntityRoutes
from dynmodel.admin.versions import VersionAdmin
from dynmodel.admin.view_as import view_as_page
from dynmodel.admin.zone_page import zone_page
from dynmodel.conf import is_standalone
from dynmodel.http.gate import can_manage_model
from dynmodel.http.routes import modules_of_apps, own_routes
from dynmodel.schema.document import translated
from dynmodel.schema.hosts import host_models, is_host
from dynmodel.storage.classes.fields import APP_LABEL
from dynmodel.storage.models import Version
from dynmodel.storage.state import ModelState


class EntitySite(admin.AdminSite):
    """Mixed in ahead of the project's own site class."""

    original: admin.AdminSite
    entity_admins: list[EntityAdmin]
    entity_routes: EntityRoutes
    patterns: list[URLPattern | URLResolver]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        apps = [] if app_label == APP_LABEL else self.original.get_app_list(request, app_label)
        for entry in (each for app in apps for each in app["models"]):
            if menu_name := getattr(self._registry.get(entry.get("model")), "menu_name", None):
                entry["name"] = menu_name(request)
        self._add_own_pages(request, apps)
        if app_label == APP_LABEL:
            return self._menu_sections(request)
        if app_label:
            return apps
        return arranged_menu(request, [*self._menu_sections(request), *menu_sections(request), *apps])

    def get_log_entries(self, request: HttpRequest) -> Any:
        return RecentActions(request, super().get_log_entries(request))

    def _menu_sections(self, request: HttpRequest) -> list[dict[str, Any]]:
        """In the order in which the document first names them. Entities with none come last."""
        sections: dict[str, list[dict[str, Any]]] = {}
        for each in self.entity_admins:
            entity = each.entity_class.entity
            is_listed = not entity.menu.hidden and (entity.extends is None or entity.menu.section is not None)
            if is_listed and each.has_module_permission(request):
                name = translated(entity.menu.section, get_language() or "en") if entity.menu.section else _("Data")
                sections.setdefault(name, []).append(self._entry(request, each))
        url = reverse("admin:app_list", kwargs={"app_label": APP_LABEL}, current_app=self.name)
        return [
            {
                "name": name,
                "app_label": APP_LABEL,
                "app_url": url,
                "has_module_perms": True,
                "models": sorted(sections[name], key=lambda entry: entry["name"]),
            }
            for name in sorted(sections, key=lambda name: name == _("Data"))
        ]

    def autocomplete_view(self, request: HttpRequest) -> HttpResponse:
        is_ours = request.GET.get("app_label") == APP_LABEL
        return link_choices(self, request) if is_ours else super().autocomplete_view(request)

    def _entry(self, request: HttpRequest, entity_admin: EntityAdmin) -> dict[str, Any]:
        options, permissions = entity_admin.opts, entity_admin.get_model_perms(request)
        url = reverse(f"admin:{APP_LABEL}_{options.model_name}_changelist", current_app=self.name)
        return {
            "model": entity_admin.model,
            "name": str(capfirst(options.verbose_name_plural)),
            "object_name": options.object_name,
            "perms": permissions,
            "admin_url": url if permissions["view"] else None,
            "add_url": f"{url}add/" if permissions["add"] else None,
            "view_only": not permissions["change"],
        }

    def _add_own_pages(self, request: HttpRequest, apps: list[Any]) -> None:
        apps.sort(key=lambda app: app["app_label"] != "dynmodel")
        if apps and apps[0]["app_label"] == "dynmodel" and can_manage_model(request.user):
            retired = reverse("admin:dynmodel_retired", current_app=self.name)
            apps[0]["models"].append(
                {"name": _("Retired data"), "object_name": "Retired", "admin_url": retired, "view_only": True}
            )
            if self.entity_admins and getattr(request.user, "is_superuser", False):
                view_as = reverse("admin:dynmodel_view_as", current_app=self.name)
                apps[0]["models"].append(
                    {
                        "name": _("View as another user"),
                        "object_name": "ViewAs",
                        "admin_url": view_as,
                        "view_only": True,
                    }
                )
            if builder := _builder_url(request):
                apps[0]["models"].insert(0, {"name": _("Builder"), "object_name": "Builder", "admin_url": builder})
        sections = {app["app_label"]: app for app in apps}
        if (section := sections.get("knox") or sections.get("dynmodel")) and (docs := api_docs_url()):
            section["models"].append(
                {"name": _("Swagger UI"), "object_name": "ApiDocs", "admin_url": docs, "view_only": True}
            )

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        context = {"builder_url": _builder_url(request), "is_empty": not self.entity_admins}
        page: Any = super().index(request, {**context, **(extra_context or {})})
        # A host's site may answer with any response, or with a template that knows nothing of ours.
        if isinstance(page, TemplateResponse) and page.context_data and "app_list" in page.context_data:
            page.context_data = home_context(request, page.context_data["app_list"]) | page.context_data
        return page


def _builder_url(request: HttpRequest) -> str | None:
    try:
        return reverse("admin:dynmodel_builder") if can_manage_model(request.user) else None
    except NoReverseMatch:
        return None  # The project has the data model without the agent.


def site_with_entities(original: admin.AdminSite, state: ModelState) -> EntitySite:
    site_class = type("EntitySite", (EntitySite, original.__class__), {})
    site = cast(EntitySite, copy(original))
    site.__class__ = site_class
    site.original = original
    site.index_template = original.index_template or "dynmodel/index.html"
    # Made again, since a ModelAdmin draws the menu of the site that it belongs to.
    targets = _ever_linked_to(state)
    site._registry = {
        model: _admin_class(each, state, targets)(model, site) for model, each in original._registry.items()
    }
    for each in site._registry.values() if is_standalone() else ():
        use_moment_inputs(each)
    site.entity_admins = [EntityAdmin(entity_class, site) for entity_class in state.classes.values()]
    versions = VersionAdmin(Version, site)
    site.entity_routes = EntityRoutes(site.entity_admins)
    ours: list[URLPattern | URLResolver] = [
        path(f"{APP_LABEL}/", site.admin_view(site.app_index), {"app_label": APP_LABEL}, name="app_list"),
        *change_routes(site),
        cell_route(site),
        *home_routes(site),
        path("dynmodel/time-zone/", site.admin_view(partial(zone_page, site)), name="dynmodel_time_zone"),
        path("dynmodel/view-as/", site.admin_view(partial(view_as_page, site)), name="dynmodel_view_as"),
        path("dynmodel/retired/", versions.gated(partial(retired_page, versions)), name="dynmodel_retired"),
        *(pattern for module in modules_of_apps("admin") for pattern in module.urlpatterns),
    ]
    site.patterns = [*own_routes(ours), site.entity_routes, *site.get_urls()]
    site._registry |= {each.model: each for each in site.entity_admins}
    return site


def _ever_linked_to(state: ModelState) -> set[str | None]:
    stored = (each for table in state.catalogue.tables.values() for each in table.attributes.values())
    return {column.shape.target for each in stored for column in each.generations}


def _admin_class(model_admin: admin.ModelAdmin[Any], state: ModelState, targets: set[str | None]) -> Any:
    label, own = model_admin.model._meta.concrete_model._meta.label, type(model_admin)
    if label not in host_models():
        return own
    # Not only those that are linked to: deleting any host record may cascade to one that is.
    linked: list[type] = [HostAdmin] if any(map(is_host, state.layout.scope.incoming)) else []
    if not linked and state.layout.uid_of(label) in targets:
        # A form that is still open may hold the rows of an inline that has ended.
        linked = [KeepsInput]
    # Its history may name the inline records of an entity that is gone by now.
    return type(own.__name__, (HostHistory, *linked, own), {"target": label, "__module__": own.__module__})
