"""A personal view in the names of the live version."""

from typing import NamedTuple

from django.utils.translation import gettext as _

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.formulas.queries import check_where, where_without_aliases
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.renames import strict_old_names
from dynmodel.schema.scope import Scope
from dynmodel.schema.views import SavedView
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.personal_views import PersonalView
from dynmodel.storage.state import ModelState


class CurrentView(NamedTuple):
    view: SavedView
    #: False if it has lost an attribute that it showed, or sorted or grouped by.
    is_whole: bool


def as_current(stored: PersonalView, entity_class: EntityClass, state: ModelState) -> CurrentView:
    """Raises InvalidArgumentError if its filter names something that is gone, since it would select other records."""
    view = SavedView(label=stored.label, **{key: each for key, each in stored.choices.items() if key != "search"})
    if stored.version_id == state.version_id:
        return CurrentView(view, True)
    aliases, entity = strict_old_names(state.document_of(stored.version_id), state.document), entity_class.entity
    lost = []

    def current(terms: tuple[str, ...] | None) -> tuple[str, ...] | None:
        kept = []
        for term in terms or ():
            name = aliases.members.get((entity.name, term.removeprefix("-")), term.removeprefix("-"))
            if name == "id" or name in entity_class.fields:
                kept.append("-" * term.startswith("-") + name)
            else:
                lost.append(term)
        return tuple(kept) or None

    if where := view.where:
        scope = Scope(state.document, aliases)
        try:
            # Renaming alone passes over a name that it does not know.
            check_where(scope, entity, where)
        except FormulaError:
            problem = _("The filter of the view “%s” uses an attribute or a value that has been removed or changed.")
            raise InvalidArgumentError(problem % stored.label) from None
        where = where_without_aliases(scope, entity, where)
    group_by = current((view.group_by,) if view.group_by else None)
    changes = {"columns": current(view.columns), "ordering": current(view.ordering)}
    return CurrentView(view.replace(where=where, group_by=group_by[0] if group_by else None, **changes), not lost)
