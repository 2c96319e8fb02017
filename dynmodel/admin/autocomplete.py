"""What a link's picker offers as the user types."""

from typing import Any

from django.contrib.admin import ModelAdmin
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse

from dynmodel.admin.screens import access_of, searchable_admin
from dynmodel.admin.sorting import alphabetical, is_text_path
from dynmodel.admin.values import records_showing
from dynmodel.records.name_order import name_order
from dynmodel.records.pages import PagedRecords
from dynmodel.records.picking import sorted_choices
from dynmodel.records.users import is_user_model, may_pick_users, user_name, users_named
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.storage.text.matching import any_holds, search_terms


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

    def get_queryset(self) -> QuerySet[Any]:
        found: QuerySet[Any] = super().get_queryset()
        if (entity_class := getattr(self.target, "entity_class", None)) is None:
            found = self._with_other_spellings(found)
            terms = found.query.order_by or found.model._meta.ordering or ()
            return found.order_by(*alphabetical(terms, found.model), "pk")
        terms = alphabetical(found.query.order_by, found.model, entity_class)
        if entity_class.naming.is_number or entity_class.entity.views.list.ordering:
            return sorted_choices(found, terms)
        return sorted_choices(found, [*name_order(access_of(self.request), entity_class), *terms])

    def get_paginator(self, queryset: Any, *args: Any, **kwargs: Any) -> Any:
        if entity_class := getattr(self.target, "entity_class", None):
            # Only their names are wanted, and none of the formulas that their list shows.
            named = records_showing(access_of(self.request), entity_class, entity_class.name_fields)
            queryset = PagedRecords(entity_class, queryset, named)
        return super().get_paginator(queryset, *args, **kwargs)

    def _with_other_spellings(self, found: QuerySet[Any]) -> QuerySet[Any]:
        """Adds what our search finds in a host admin's `search_fields`, unless that admin has a search of its own."""
        terms = search_terms(self.term)
        if not terms or type(self.target).get_search_results is not ModelAdmin.get_search_results:
            return found
        # A name with a prefix or a lookup, such as `=code`, asks for one kind of match, and is no text path.
        names = [name for name in self.target.get_search_fields(self.request) if is_text_path(found.model, name)]
        offered = self.target.get_queryset(self.request).complex_filter(self.source_field.get_limit_choices_to())
        ours = offered.filter(*(any_holds(names, term) for term in terms))
        return offered.filter(Q(pk__in=found.values("pk")) | Q(pk__in=ours.values("pk")))  # type: ignore[no-any-return]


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
