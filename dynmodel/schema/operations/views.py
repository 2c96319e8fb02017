"""Operations on single views of an entity, which leave its other views as they are."""

from typing import Any, Literal

from dynmodel.schema.document import Document, Entity, Text
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.operations.base import BaseOperation, OperationError, describe_changes, find, with_entity
from dynmodel.schema.view_diff import saved_view_in_words, saved_view_title
from dynmodel.schema.views import BoardView, CalendarView, SavedView


class UpdateViews(BaseOperation):
    """Set the given ones of an entity's list totals, board and calendar, and remove those in `clear`."""

    action: Literal["update_views"] = "update_views"
    entity: Text
    totals: tuple[Text, ...] | None = None
    board: BoardView | None = None
    calendar: CalendarView | None = None
    clear: tuple[Literal["totals", "board", "calendar"], ...] = ()

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        given = {key: value for key in ("totals", "board", "calendar") if (value := getattr(self, key)) is not None}
        changes: dict[str, Any] = dict.fromkeys(map(str, self.clear))
        changes |= given
        listing = entity.views.list.replace(totals=changes.pop("totals", entity.views.list.totals))
        return with_entity(document, entity, views=entity.views.replace(list=listing, **changes))

    def describe(self) -> str:
        changes = self.model_dump(mode="json", exclude={"action", "entity", "clear"}, exclude_none=True)
        return f"Change the views of {self.entity}: {describe_changes(changes, self.clear)}"


class SetSavedView(BaseOperation):
    """Add a saved view to an entity's list, or replace the one with the same label or with the label `replaces`."""

    action: Literal["set_saved_view"] = "set_saved_view"
    entity: Text
    view: SavedView
    replaces: Text | None = None

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        saved = list(entity.views.list.saved)
        if self.replaces is not None:
            saved[_position(entity, self.replaces)] = self.view
        elif self.view.key in (keys := [each.key for each in saved]):
            saved[keys.index(self.view.key)] = self.view
        else:
            saved.append(self.view)
        return _with_saved(document, entity, saved)

    def describe(self) -> str:
        return f"Set the {saved_view_title(self.view)} of {self.entity}: {saved_view_in_words(self.view)}"


class RemoveSavedView(BaseOperation):
    """Remove the saved view with this label."""

    action: Literal["remove_saved_view"] = "remove_saved_view"
    entity: Text
    label: Text

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        saved = list(entity.views.list.saved)
        del saved[_position(entity, self.label)]
        return _with_saved(document, entity, saved)

    def describe(self) -> str:
        return f"Remove the saved view {quote(self.label)} from {self.entity}"


def _position(entity: Entity, label: str) -> int:
    if view := entity.views.list.saved_view(label):
        return entity.views.list.saved.index(view)
    labels = [each.label_in() for each in entity.views.list.saved]
    raise OperationError(f"{entity.name} has no saved view {quote(label)}.{suggest(label, labels)}")


def _with_saved(document: Document, entity: Entity, saved: list[SavedView]) -> Document:
    return with_entity(document, entity, views=entity.views.replace(list=entity.views.list.replace(saved=saved)))
