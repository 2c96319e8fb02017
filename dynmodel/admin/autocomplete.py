"""What a link's picker offers as the user types."""

from typing import Any

from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from dynmodel.admin.screens import access_of, searchable_admin
from dynmodel.records.users import is_user_model, may_pick_users, user_name, users_named
from dynmodel.storage.classes.entity_class import AttributeField


def link_choices(site: Any, request: HttpRequest) -> HttpResponse:
    """Django's own view looks the field up in the global registry, which holds no entity."""
    access, wanted = access_of(request), (request.GET.get("model_name"), request.GET.get("field_name"))
    for entity_admin in site.entity_admins:
        for each in entity_admin.entity_class.fields.values():
            if not each.attribute.to or (entity_admin.opts.model_name, each.name) != wanted:
                continue
            if is_user_model(each.attribute.to) and not access.may_browse(each.attribute.to):
                is_open = may_pick_users(access, each) and not each.entity.views.read_only
                view, target = _UserChoices if is_open else None, None
            else:
                target = searchable_admin(site, access, each.attribute.to, request)
                view = _Choices if target else None  # type: ignore[assignment]
            if view:
                return view.as_view(admin_site=site, link=each, target=target)(request)  # type: ignore[return-value]
    raise PermissionDenied


class _Choices(AutocompleteJsonView):
    link: AttributeField | None = None
    #: The admin of the linked model.
    target: Any = None

    def process_request(self, request: HttpRequest) -> Any:
        assert self.link is not None
        field = self.link.field
        return request.GET.get("term", ""), self.target, field, field.related_model._meta.pk.attname


class _UserChoices(_Choices):
    """For those who may not view users. The users' own admin would search e-mail addresses too."""

    def has_perm(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def get_queryset(self) -> QuerySet[Any]:
        return users_named(self.term)

    def get_paginator(self, queryset: Any, per_page: int, *args: Any, **kwargs: Any) -> Any:
        return Paginator(queryset, per_page)

    def serialize_result(self, obj: Any, to_field_name: str) -> dict[str, str]:
        return {"id": str(obj.pk), "text": user_name(obj)}
