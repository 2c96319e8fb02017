"""Alphabetical order in the admin's lists and pickers, which Django would leave to the database's locale."""

from collections.abc import Iterable
from typing import Any

from django.contrib.admin.utils import NotRelationField, get_fields_from_path
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import FieldDoesNotExist
from django.db import models
from django.db.models import F, OrderBy, QuerySet
from django.http import HttpRequest

from dynmodel.admin.values.columns import screen_access
from dynmodel.records.name_order import link_order
from dynmodel.records.ordering import order_term
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.text.sorting import Alphabetical


def is_text_path(model: type[models.Model], path: str) -> bool:
    """Whether a name such as `owner__username` leads to a text field of a host model."""
    try:
        return isinstance(get_fields_from_path(model, path)[-1], models.CharField | models.TextField)
    except (FieldDoesNotExist, NotRelationField):
        return False


def alphabetical(terms: Iterable[Any], model: type[models.Model], entity_class: EntityClass | None = None) -> list[Any]:
    """The same terms of an `order_by`: text alphabetically, links by their names, and empty values last."""
    own = {each.field.attname: each for each in entity_class.fields.values()} if entity_class else {}

    def convert(term: Any) -> list[Any]:
        if isinstance(term, str):
            name, descending = term.removeprefix("-"), term.startswith("-")
        elif isinstance(term, OrderBy) and isinstance(term.expression, F):
            name, descending = term.expression.name, term.descending  # type: ignore[attr-defined]
        else:
            return [term]
        if name in own and own[name].attribute.to:
            return link_order(screen_access(), own[name], descending=descending)
        if name in own:
            return [order_term(own[name], descending=descending)]
        return [OrderBy(Alphabetical(name), descending, nulls_last=True) if is_text_path(model, name) else term]

    return [each for term in terms for each in convert(term)]


class RecordList(ChangeList):
    """Sorts alphabetically, by the document's `ordering` and by a heading that is clicked."""

    model_admin: Any

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[Any]:
        return alphabetical(super().get_ordering(request, queryset), self.model, self.model_admin.entity_class)
