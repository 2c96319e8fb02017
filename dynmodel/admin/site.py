"""The project's own admin site as one version of the model sees it.

Each version gets a copy of the site with its entities added. The original is never changed, so requests on
different versions can run side by side.
"""

from copy import copy
from typing import Any, cast

from django.contrib import admin
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import NoReverseMatch, URLPattern, URLResolver, include, path, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.entities import EntityAdmin
from dynmodel.http.gate import can_manage_model
from dynmodel.storage.fields import APP_LABEL
from dynmodel.storage.state import ModelState


class EntitySite(admin.AdminSite):
    """Mixed in ahead of the project's own site class."""

    original: admin.AdminSite
    entity_admins: list[EntityAdmin]
    patterns: list[URLPattern | URLResolver]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        apps = [] if app_label == APP_LABEL else self.original.get_app_list(request, app_label)
        self._link_to_builder(request, apps)
        entries = [self._entry(request, each) for each in self.entity_admins if each.has_module_permission(request)]
        if entries and app_label in (None, APP_LABEL):
            url = reverse("admin:app_list", kwargs={"app_label": APP_LABEL}, current_app=self.name)
            entries.sort(key=lambda entry: entry["name"])
            apps.insert(
                0,
                {
                    "name": _("Data"),
                    "app_label": APP_LABEL,
                    "app_url": url,
                    "has_module_perms": True,
                    "models": entries,
                },
            )
        return apps

    def autocomplete_view(self, request: HttpRequest) -> HttpResponse:
        view = _EntityAutocomplete if request.GET.get("app_label") == APP_LABEL else AutocompleteJsonView
        return view.as_view(admin_site=self)(request)  # type: ignore[return-value]

    def _entry(self, request: HttpRequest, entity_admin: EntityAdmin) -> dict[str, Any]:
        options, permissions = entity_admin.opts, entity_admin.get_model_perms(request)
        prefix = f"admin:{APP_LABEL}_{options.model_name}"
        return {
            "model": entity_admin.model,
            "name": str(capfirst(options.verbose_name_plural)),
            "object_name": options.object_name,
            "perms": permissions,
            "admin_url": reverse(f"{prefix}_changelist", current_app=self.name) if permissions["view"] else None,
            "add_url": reverse(f"{prefix}_add", current_app=self.name) if permissions["add"] else None,
            "view_only": not permissions["change"],
        }

    def _link_to_builder(self, request: HttpRequest, apps: list[Any]) -> None:
        try:
            entry = {"name": _("Builder"), "object_name": "Builder", "admin_url": reverse("dynmodel-builder")}
        except NoReverseMatch:
            return  # The project has the data model without the agent.
        apps.sort(key=lambda app: app["app_label"] != "dynmodel")
        if apps and apps[0]["app_label"] == "dynmodel" and can_manage_model(request.user):
            apps[0]["models"].insert(0, entry)


class _EntityAutocomplete(AutocompleteJsonView):
    """Django's own looks the field up in the global registry, which holds no entity."""

    def process_request(self, request: HttpRequest) -> Any:
        site: Any = self.admin_site
        wanted = request.GET.get("model_name"), request.GET.get("field_name")
        for entity_admin in site.entity_admins:
            for each in entity_admin.entity_class.fields.values():
                if each.attribute.to and (entity_admin.opts.model_name, each.name) == wanted:
                    return (
                        request.GET.get("term", ""),
                        site.get_model_admin(each.field.related_model),
                        each.field,
                        "id",
                    )
        raise PermissionDenied


def site_with_entities(original: admin.AdminSite, state: ModelState) -> EntitySite:
    site_class = type("EntitySite", (EntitySite, original.__class__), {})
    site = cast(EntitySite, copy(original))
    site.__class__ = site_class
    site.original = original
    # Made again, since a ModelAdmin draws the menu of the site that it belongs to.
    site._registry = {model: type(each)(model, site) for model, each in original._registry.items()}
    site.entity_admins = [EntityAdmin(entity_class, state, site) for entity_class in state.classes.values()]
    # Listed here and not by `get_urls`, so that an address follows the entity's name and not its class's.
    site.patterns = [
        path(f"{APP_LABEL}/", site.admin_view(site.app_index), {"app_label": APP_LABEL}, name="app_list"),
        *(
            path(f"{APP_LABEL}/{each.entity_class.entity.name.lower()}/", include(each.urls))
            for each in site.entity_admins
        ),
        *site.get_urls(),
    ]
    site._registry |= {each.model: each for each in site.entity_admins}
    return site


def current_site(request: HttpRequest) -> admin.AdminSite:
    """The site that lists the live entities, for pages that draw the admin's menu."""
    return getattr(request, "dynmodel_site", admin.site)
