"""The time zone of the admin's screens: which one a request has, and how each page comes to name it."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any
from zoneinfo import ZoneInfo

from django.http import HttpRequest
from django.template.backends.django import Template
from django.template.response import SimpleTemplateResponse
from django.utils import timezone

from dynmodel.admin.kept_input import RESUME_PARAMETER, ParkedForm
from dynmodel.conf import get_settings, zone_names
from dynmodel.storage.preferences import UserPreferences

ZONE_INPUT = "_time_zone"


def chosen_zone(user: Any) -> str:
    """Empty if the user has chosen none, or one that this machine does not know."""
    if not user.is_authenticated:
        return ""
    name = UserPreferences.objects.filter(user_id=user.pk).values_list("time_zone", flat=True).first()
    return name if name and name in zone_names() else ""


def _zone_of_form(request: HttpRequest) -> str | None:
    """That in which a form was opened, if this request sends one or takes up one that was kept."""
    if request.method == "POST":
        return request.POST.get(ZONE_INPUT)
    parked = ParkedForm.find(request.user, key) if (key := request.GET.get(RESUME_PARAMETER)) else None
    return parked.data.get(ZONE_INPUT) if parked else None


def zone_of_screen(request: HttpRequest) -> AbstractContextManager[None]:
    """Activates the zone for a page. A form stays in the zone in which it was opened."""
    vars(request)["dynmodel_names_zone"] = True
    name = _zone_of_form(request)
    if not (name and name in zone_names()):
        name = chosen_zone(request.user) or get_settings().time_zone
    # With neither, the zone is Django's, or one that a host's own middleware has activated.
    return timezone.override(ZoneInfo(name)) if name else nullcontext()


def name_zone(request: HttpRequest, response: SimpleTemplateResponse) -> None:
    """Adds the zone to the page's header and its form.

    Our template extends the page's own. An `admin/base_site.html` of ours would depend on the order of a project's
    apps, and would hide the project's or be hidden by it.
    """
    if vars(request).get("dynmodel_names_zone") and not response.is_rendered:
        page = response.resolve_template(response.template_name)
        if isinstance(page, Template):
            response.context_data = {**(response.context_data or {}), "dynmodel_page": page}
            response.template_name, response.using = "dynmodel/with_zone.html", page.backend.name
