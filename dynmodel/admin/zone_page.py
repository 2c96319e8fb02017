"""The page on which users choose their own time zone."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _

from dynmodel.admin.zones import chosen_zone
from dynmodel.conf import installation_zone, zone_names
from dynmodel.storage.preferences import UserPreferences

#: The other names are older spellings and bare offsets, which would only lengthen the list.
_AREAS = ("Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")


def _choices() -> list[Any]:
    areas = defaultdict(list)
    for name in sorted(zone_names()):
        area, _slash, place = name.partition("/")
        if area in _AREAS:
            # The place alone, so that typing its first letters finds it.
            areas[area].append((name, ", ".join(reversed(place.replace("_", " ").split("/")))))
    default = _("The same as the installation (%s)") % installation_zone().key
    return [("", default), ("UTC", "UTC"), *((area, sorted(areas[area], key=lambda pair: pair[1])) for area in areas)]


class ZoneForm(forms.Form):
    time_zone = forms.ChoiceField(
        label=_("Show and type times in"),
        required=False,
        choices=_choices,
        help_text=_("Choose a city whose clocks match yours. Forms that are already open keep the zone they show."),
    )


def zone_page(site: admin.AdminSite, request: HttpRequest) -> HttpResponse:
    form = ZoneForm(request.POST or None, initial={"time_zone": chosen_zone(request.user)})
    if form.is_valid():
        UserPreferences.objects.update_or_create(pk=request.user.pk, defaults=form.cleaned_data)
        name = form.cleaned_data["time_zone"] or installation_zone().key
        messages.success(request, _("Your time zone is now %s.") % name)
        back = request.GET.get("next", "")
        is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
        return HttpResponseRedirect(back if is_ours else reverse("admin:index", current_app=site.name))
    vars(request)["current_app"] = site.name
    context = {"title": _("Time zone"), "form": form, "installation_zone": installation_zone().key}
    return TemplateResponse(request, "dynmodel/time_zone.html", {**site.each_context(request), **context})
