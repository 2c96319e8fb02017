"""What a list's address says beside Django's own parameters. Whatever is not understood is refused, never ignored."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from django.contrib.admin.views.main import SEARCH_VAR
from django.db.models import QuerySet
from django.http import QueryDict
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.admin.listing.saved.renames import as_current
from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.records.access import Access
from dynmodel.records.queries import is_record_id
from dynmodel.schema.names import quote
from dynmodel.schema.views import SavedView
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.personal_views import PersonalView

WHERE, COLUMNS, GROUP, SORT, SAVED, VIEW = PARAMETERS = ("where", "columns", "group", "sort", "saved", "view")
#: As the value of `group`, it takes a saved view's grouping away.
NO_GROUP = "-"
MAX_FORMULAS = 10


class BadAddressError(InvalidArgumentError):
    """The address selects no list. It might without `parameters`."""

    def __init__(self, message: str, *parameters: str) -> None:
        super().__init__(message)
        self.parameters = parameters


@dataclass(frozen=True)
class ListAddress:
    """None leaves a choice to the entity's `views.list`. Every name is `id` or that of a visible attribute."""

    #: All of them must hold.
    formulas: tuple[str, ...] = ()
    columns: tuple[str, ...] | None = None
    #: A `-` before a name sorts downwards.
    ordering: tuple[str, ...] | None = None
    group_by: str | None = None
    search: str = ""
    #: Of the saved view that the address names.
    label: str | None = None
    personal_view: PersonalView | None = None
    #: False if that view has lost a column, its order or its grouping.
    is_view_whole: bool = True


def read_address(access: Access, entity_class: EntityClass, query: QueryDict) -> ListAddress:
    """A `where` narrows the saved view, and the other parameters replace its choices. Raises BadAddressError."""
    address = _saved_view(access, entity_class, query)
    formulas = tuple(each for each in query.getlist(WHERE) if each.strip())
    if len(formulas) > MAX_FORMULAS:
        raise BadAddressError(_("An address may have %d formulas at most.") % MAX_FORMULAS, WHERE)
    address = replace(address, formulas=address.formulas + formulas, search=query.get(SEARCH_VAR, address.search))
    visible = access.visible(entity_class)
    sortable = [name for name, each in visible.items() if has_order(each)]
    if columns := _names(query, COLUMNS):
        _require(COLUMNS, columns, [*visible, "id"], _("This list has no column %s."))
        address = replace(address, columns=columns)
    if ordering := _names(query, SORT):
        names = (each.removeprefix("-") for each in ordering)
        _require(SORT, names, [*sortable, "id"], _("This list cannot be sorted by %s."))
        address = replace(address, ordering=ordering)
    if GROUP in query:
        name = "" if query[GROUP] == NO_GROUP else str(query[GROUP])
        _require(GROUP, filter(None, [name]), sortable, _("This list cannot be grouped by %s."))
        address = replace(address, group_by=name or None)
    return address


def has_order(field: AttributeField) -> bool:
    """Whether a list can be sorted and grouped by it."""
    return not (field.is_many or field.attribute.definition.is_opaque)


def own_views(access: Access, entity_class: EntityClass) -> QuerySet[PersonalView]:
    return PersonalView.objects.filter(user=access.user.pk, entity=entity_class.entity.uid)


def find_view(access: Access, entity_class: EntityClass, key: str) -> PersonalView:
    if not (is_record_id(key) and (stored := own_views(access, entity_class).filter(pk=key).first())):
        raise BadAddressError(_("You have no such view. It has been deleted, or it is somebody else's."), VIEW)
    return stored


def _saved_view(access: Access, entity_class: EntityClass, query: QueryDict) -> ListAddress:
    labels, keys = query.getlist(SAVED), query.getlist(VIEW)
    if len(labels + keys) > 1:
        raise BadAddressError(_("An address may name only one saved view."), SAVED, VIEW)
    if labels:
        if (view := entity_class.entity.views.list.saved_view(labels[0])) is None:
            raise BadAddressError(_("This list has no saved view called %s.") % quote(labels[0]), SAVED)
        # Like the list itself, it is for everybody, and leaves hidden attributes out without a word.
        return replace(_address_of(access, entity_class, view), is_view_whole=True)
    if not keys:
        return ListAddress()
    stored = find_view(access, entity_class, keys[0])
    try:
        view, is_whole = as_current(stored, entity_class, access.state)
    except DynmodelError as error:
        raise BadAddressError(error.message, VIEW) from None
    address = _address_of(access, entity_class, view)
    is_whole &= address.is_view_whole
    return replace(address, search=stored.choices["search"], personal_view=stored, is_view_whole=is_whole)


def _address_of(access: Access, entity_class: EntityClass, view: SavedView) -> ListAddress:
    """Its formula stays as it is. One that names something hidden is refused when it runs."""
    visible = access.visible(entity_class)
    sortable = {"id", *(name for name, each in visible.items() if has_order(each))}
    columns = tuple(name for name in view.columns or () if name == "id" or name in visible) or None
    ordering = tuple(name for name in view.ordering or () if name.removeprefix("-") in sortable) or None
    group_by = view.group_by if view.group_by in sortable else None
    return ListAddress(
        formulas=(view.where,) if view.where and view.where.strip() else (),
        columns=columns,
        ordering=ordering,
        group_by=group_by,
        label=view.label_in(get_language() or "en"),
        is_view_whole=(columns, ordering, group_by) == (view.columns, view.ordering, view.group_by),
    )


def _names(query: QueryDict, parameter: str) -> tuple[str, ...]:
    names = (name.strip() for text in query.getlist(parameter) for name in text.split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def _require(parameter: str, names: Iterable[str], known: list[str], refusal: str) -> None:
    for name in names:
        if name not in known:
            raise BadAddressError(refusal % quote(name), parameter)
