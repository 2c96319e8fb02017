"""What the filter form asks the server."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from dynmodel.admin.listing.address import WHERE
from dynmodel.admin.listing.filtering.form import Json, describe_form, sent_formula
from dynmodel.admin.listing.filtering.paths import follow
from dynmodel.admin.listing.screens import ListScreens
from dynmodel.admin.screens import access_of, searchable_admin
from dynmodel.records.choices import choice_names, find_choices
from dynmodel.records.querying.where import narrow
from dynmodel.records.users import is_user_model
from dynmodel.schema.hosts import is_host
from dynmodel.storage.classes.entity_class import AttributeField

MAX_PICKER_CHOICES = 30


class FilterScreens(ListScreens):
    def get_urls(self) -> list[Any]:
        return [
            self.json_route("filter/", self.filter_form, "filter"),
            self.json_route("filter/address/", self.filter_address, "filter_address"),
            self.json_route("filter/choices/", self.filter_choices, "filter_choices"),
            *super().get_urls(),
        ]

    def filter_form(self, request: HttpRequest) -> Json:
        return describe_form(access_of(request), self.entity_class.entity.name, self.selection(request).filter)

    def filter_address(self, request: HttpRequest) -> Json:
        """The list's address with the form's filter in place of its own."""
        access, selection = access_of(request), self.selection(request, ignoring=["filter"])
        formula = sent_formula(access, self.entity_class.entity.name, request.GET.get("filter", ""))
        narrow(access.rows(self.entity_class), self.entity_class, access, formula)
        return {"query": selection.spelled_out({WHERE: formula})}

    def filter_choices(self, request: HttpRequest) -> Json:
        access = access_of(request)
        path = follow(access, self.entity_class.entity.name, request.GET.get("path", "").split("."))
        if path is None or (link := path[-1].link) is None:
            raise PermissionDenied
        keys = self._choices(request, link, request.GET.get("term", ""))
        names = choice_names(access, link, keys[:MAX_PICKER_CHOICES])
        choices = [{"value": key, "label": name} for key, name in names.items()]
        return {"choices": choices, "more": len(keys) > MAX_PICKER_CHOICES}

    def _choices(self, request: HttpRequest, link: AttributeField, term: str) -> list[str]:
        access, target = access_of(request), str(link.attribute.to)
        is_open_host = is_host(target) and not is_user_model(target) and access.may_browse(target)
        if is_open_host and (host := searchable_admin(self.admin_site, access, target, request)):
            found = host.get_search_results(request, host.get_queryset(request), term)[0]
            return [str(key) for key in found.distinct().values_list("pk", flat=True)[: MAX_PICKER_CHOICES + 1]]
        return find_choices(access, link, term, MAX_PICKER_CHOICES + 1)
