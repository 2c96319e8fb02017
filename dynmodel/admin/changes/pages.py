"""What these screens share: their frame, their addresses, and the seal that ties a confirmation to its preview."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.contrib.admin import AdminSite
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.text import capfirst

from dynmodel.admin.screens import access_of
from dynmodel.records.wording.deletions import Group
from dynmodel.storage.classes.entity_class import EntityClass

SEAL_INPUT = "previewed"
PAGE_SIZE = 50

#: A step of the breadcrumbs: its text, and its address if the user may go there.
Crumb = tuple[str, str | None]


def site_of(request: HttpRequest) -> AdminSite:
    site: AdminSite = vars(request)["dynmodel_site"]
    return site


def admin_url(request: HttpRequest, name: str, *arguments: Any) -> str:
    return reverse(f"admin:{name}", args=arguments, current_app=site_of(request).name)


def entity_url(request: HttpRequest, entity_class: EntityClass, name: str, *arguments: Any) -> str:
    options = entity_class.model._meta
    return admin_url(request, f"{options.app_label}_{options.model_name}_{name}", *arguments)


def list_crumb(request: HttpRequest, entity_class: EntityClass) -> Crumb:
    may_view = access_of(request).may("view", entity_class.entity)
    plural = str(capfirst(entity_class.model._meta.verbose_name_plural))
    return plural, entity_url(request, entity_class, "changelist") if may_view else None


def page(
    request: HttpRequest, template: str, title: str, crumbs: Sequence[Crumb] = (), **context: Any
) -> TemplateResponse:
    site = site_of(request)
    vars(request)["current_app"] = site.name
    frame = {**site.each_context(request), "title": title, "crumbs": crumbs, "seal_input": SEAL_INPUT}
    return TemplateResponse(request, f"dynmodel/changes/{template}.html", {**frame, **context})


def linked(request: HttpRequest, groups: Iterable[Group], view: str = "change") -> list[tuple[Group, list[Crumb]]]:
    """Each group with its names, which lead to that view of their records."""
    found = []
    for group in groups:
        owner = group.entity_class
        may_view = owner is not None and access_of(request).may("view", owner.entity)
        names = group.names.items()
        links = [(name, entity_url(request, owner, view, key) if owner and may_view else None) for key, name in names]
        found.append((group, links))
    return found


def seal(fingerprints: Iterable[str]) -> str:
    """Keyed, since it also covers records that the user may not see, and ids are easy to guess."""
    return salted_hmac("dynmodel.admin.changes", "\n".join(fingerprints), algorithm="sha256").hexdigest()
