"""The part of an entity's admin that puts related lists on a record's page, and serves their further pages."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import URLPattern, path

from dynmodel.admin.related.adding import AddsRelated
from dynmodel.admin.related.lists import RelatedList
from dynmodel.admin.screens import access_of
from dynmodel.errors import DynmodelError
from dynmodel.records.queries import is_record_id
from dynmodel.records.referrers import referrers_of

#: Further lists load after the page, so that an entity which all others link to still opens quickly.
MAX_DRAWN_LISTS = 8
_LAST_PAGE = 10**9


class RelatedScreens(AddsRelated):
    def get_urls(self) -> list[URLPattern]:
        route, name = "<int:key>/related/<str:slug>/", f"{self.opts.app_label}_{self.opts.model_name}_related"
        return [
            path(route, self.admin_site.admin_view(self.related_view), name=name),
            path(f"{route}totals/", self.admin_site.admin_view(self.related_totals_view)),
            *super().get_urls(),
        ]

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        record = context["original"]
        if record is not None and not context["is_popup"] and self.may(request, "view"):
            # An inline with too many rows is not among these, and so gets a list.
            inline = {getattr(each.opts, "link", None) for each in context["inline_admin_formsets"]}
            lists = [each for each in self._related_lists(request, record.pk) if each.link not in inline]
            for each in lists[:MAX_DRAWN_LISTS]:
                each.load(1)
            context["related_lists"] = lists
        return super().render_change_form(request, context, *args, **kwargs)

    def related_view(self, request: HttpRequest, key: int, slug: str) -> HttpResponse:
        related, number = self._related_list(request, key, slug), request.GET.get("page", "")
        related.load(min(max(int(number), 1), _LAST_PAGE) if is_record_id(number) else 1)
        return JsonResponse({"html": render_to_string("dynmodel/related/list.html", {"list": related})})

    def related_totals_view(self, request: HttpRequest, key: int, slug: str) -> HttpResponse:
        related = self._related_list(request, key, slug)
        try:
            return JsonResponse(related.totals())
        except DynmodelError as error:
            return JsonResponse({"problem": error.message})

    def _related_lists(self, request: HttpRequest, key: int) -> list[RelatedList]:
        return [
            RelatedList(request, self.entity_class, each, self.admin_site.get_model_admin(each.entity_class.model))
            for each in referrers_of(access_of(request), self.entity_class, key)
        ]

    def _related_list(self, request: HttpRequest, key: int, slug: str) -> RelatedList:
        """What is hidden is answered as what is missing."""
        if not self.may(request, "view"):
            raise PermissionDenied
        found = next((each for each in self._related_lists(request, key) if each.slug == slug), None)
        if found is None or not access_of(request).rows(self.entity_class).filter(pk=key).exists():
            raise Http404
        return found
