"""Sorting records by their names, as screens do. The API sorts a link by its id."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Case, F, OrderBy, OuterRef, Subquery, TextField, Value, When
from django.db.models.functions import Concat, NullIf, Trim

from dynmodel.records.access import Access
from dynmodel.records.users import by_username, is_user_model
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.text.sorting import Alphabetical, sort_key


def name_order(access: Access, entity_class: EntityClass) -> list[OrderBy]:
    """For an entity's own records. It is empty if they go by their ids."""
    fields = access.name_fields(entity_class)
    return [OrderBy(_sortable(fields, _name(fields)), nulls_last=True)] if fields else []


def link_order(access: Access, field: AttributeField, *, descending: bool = False) -> list[OrderBy]:
    """By the names of the records that a reference leads to. Those that the user sees no name for come last, by id."""
    target, terms = access.state.classes.get(str(field.attribute.to)), list[Any]()
    if target and (fields := access.name_fields(target)):
        if access.hides_links(field) or not all(each.is_column for each in fields):
            linked = access.rows(target).filter(pk=OuterRef(field.field.attname))
            name: Any = Subquery(linked.values_list(_name(fields)))
        else:
            name = _name(fields, f"{field.name}__")
        terms = [_sortable(fields, name)]
    elif is_user_model(field.attribute.to):
        name = F(f"{field.name}__{get_user_model().USERNAME_FIELD}")
        terms = [Alphabetical(name) if isinstance(by_username(), Alphabetical) else name]
    return [OrderBy(each, descending, nulls_last=True) for each in (*terms, F(field.field.attname))]


def _name(fields: list[AttributeField], path: str = "") -> Any:
    first, *others = (F(path + each.name) for each in fields)
    if fields[0].attribute.type == "enum":
        choices = sorted(fields[0].field.flatchoices, key=lambda choice: sort_key(str(choice[1])))
        return Case(*(When(**{path + fields[0].name: name}, then=rank) for rank, (name, _) in enumerate(choices)))
    if not others:
        return first
    joined = Concat(first, *(part for each in others for part in (Value(" "), each)), output_field=TextField())
    return NullIf(Trim(joined), Value(""), output_field=TextField())


def _sortable(fields: list[AttributeField], name: Any) -> Any:
    return Alphabetical(name) if fields[0].attribute.definition.is_text else name
