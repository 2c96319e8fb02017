"""The form that a related list's Add opens: its link is filled in, and saving leads back to the linked record."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from dynmodel.admin.screens import RecordScreens, access_of
from dynmodel.admin.values import record_url
from dynmodel.records.queries import is_record_id
from dynmodel.storage.classes.entity_class import AttributeField, Record

#: Names the link whose record to go back to. It is no address, so it cannot lead off the site.
_BACK = "_back"


def add_query(link: AttributeField, key: int) -> str:
    return urlencode({link.name: key, _BACK: link.name})


class AddsRelated(RecordScreens, admin.ModelAdmin):  # type: ignore[type-arg]
    def initial_links(self, request: HttpRequest) -> dict[str, list[Record]]:
        """For a `many`, whose input takes records. A reference takes its id from the address as it is."""
        link, record = self._origin(request) or (None, None)
        return {link.name: [record]} if link and record and link.is_many else {}

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        response = super().response_add(request, obj, post_url_continue)
        if "_continue" in request.POST or not isinstance(response, HttpResponseRedirect):
            return response
        if (origin := self._origin(request)) is None:
            return response
        link, record = origin
        if "_addanother" in request.POST:
            return HttpResponseRedirect(f"{request.path}?{add_query(link, record.pk)}")
        return HttpResponseRedirect(record_url(record) or response.url)

    def _origin(self, request: HttpRequest) -> tuple[AttributeField, Record] | None:
        """The link and the record that the address names, if the user sees both."""
        access, name = access_of(request), request.GET.get(_BACK, "")
        link = next((each for each in access.visible(self.entity_class).values() if each.name == name), None)
        target, key = link and access.state.classes.get(str(link.attribute.to)), request.GET.get(name, "")
        if not (link and target and access.may("view", target.entity) and is_record_id(key)):
            return None
        record = access.named_rows(target).filter(pk=int(key)).first()
        return (link, record) if record else None
