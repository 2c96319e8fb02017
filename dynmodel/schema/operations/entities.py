from typing import Any, Literal

from pydantic.json_schema import SkipJsonSchema

from dynmodel.schema.diff import contents
from dynmodel.schema.document import (
    Attribute,
    Document,
    Entity,
    History,
    Label,
    Menu,
    Permissions,
    Text,
    Views,
    grant_in_words,
)
from dynmodel.schema.entity_fill import EntityFill
from dynmodel.schema.operations.base import (
    BaseOperation,
    added,
    describe_changes,
    find,
    has_namesake,
    renamed,
    swapped,
    updated,
    with_entity,
    without,
)
from dynmodel.schema.renames import follow_renames


class CreateEntity(BaseOperation):
    """Add an entity with its attributes."""

    action: Literal["create_entity"] = "create_entity"
    entity: Text
    #: A retired entity's uid brings its records back.
    uid: SkipJsonSchema[Text] = ""
    label: Label | None = None
    plural: Label | None = None
    description: Text | None = None
    extends: Text | None = None
    display: Text | None = None
    attributes: tuple[Attribute, ...] = ()
    fill: EntityFill | None = None

    def apply(self, document: Document) -> Document:
        return document.replace(entities=added(document.entities, self._entity(), "entity"))

    def describe(self) -> str:
        return f"Create entity {self.entity}{contents(self._entity())}"

    def _entity(self) -> Entity:
        return Entity(name=self.entity, **self.model_dump(exclude={"action", "entity"}))


class RenameEntity(BaseOperation):
    """Rename an entity. Its records stay, and references to it follow."""

    action: Literal["rename_entity"] = "rename_entity"
    entity: Text
    new_name: Text
    label: Label | None = None

    def apply(self, document: Document) -> Document:
        entities = renamed(document.entities, self.entity, self.new_name, self.label, "entity")
        result = document.replace(entities=entities)
        is_shared = has_namesake(document.entities, find(document.entities, self.entity, "entity"))
        return result if is_shared else follow_renames(document, result)

    def describe(self) -> str:
        return f"Rename entity {self.entity} to {self.new_name}"


class UpdateEntity(BaseOperation):
    """Set the given keys of an entity, and reset those in `clear`."""

    action: Literal["update_entity"] = "update_entity"
    entity: Text
    label: Label | None = None
    plural: Label | None = None
    description: Text | None = None
    extends: Text | None = None
    display: Text | None = None
    menu: Menu | None = None
    history: History | None = None
    locked: Text | None = None
    fill: EntityFill | None = None
    clear: tuple[
        Literal["label", "plural", "description", "extends", "display", "menu", "history", "locked", "fill"], ...
    ] = ()

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        new = updated(entity, self._changes(), self.clear)
        return document.replace(entities=swapped(document.entities, entity, new))

    def describe(self) -> str:
        return f"Change entity {self.entity}: {describe_changes(self._changes(), self.clear)}"

    def _changes(self) -> dict[str, Any]:
        return self.model_dump(exclude={"action", "entity", "clear"}, exclude_defaults=True)


class SetPermissions(BaseOperation):
    """Replace all of an entity's permissions. A grant that is to keep its `where` must repeat it."""

    action: Literal["set_permissions"] = "set_permissions"
    entity: Text
    permissions: Permissions

    def apply(self, document: Document) -> Document:
        return with_entity(document, find(document.entities, self.entity, "entity"), permissions=self.permissions)

    def describe(self) -> str:
        grants = [f"{action} for {', '.join(map(grant_in_words, each))}" for action, each in self.permissions if each]
        return f"Set the permissions of {self.entity}: {'; '.join(grants) or 'superusers only'}"


class SetViews(BaseOperation):
    """Replace an entity's views. What is left out is reset, but totals, saved views, board and calendar stay."""

    action: Literal["set_views"] = "set_views"
    entity: Text
    views: Views

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        # A caller that was written before these four existed must not remove them unawares.
        old, new = entity.views, self.views
        totals = old.list.totals if new.list.totals is None else new.list.totals
        listing = new.list.replace(totals=totals, saved=new.list.saved or old.list.saved)
        views = new.replace(list=listing, board=new.board or old.board, calendar=new.calendar or old.calendar)
        return with_entity(document, entity, views=views)

    def describe(self) -> str:
        views = self.views.as_json()
        return f"Set the views of {self.entity}: {describe_changes(views, ()) if views else 'the defaults'}"


class RemoveEntity(BaseOperation):
    """Remove an entity with its reports. References to it must be removed too."""

    action: Literal["remove_entity"] = "remove_entity"
    entity: Text

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        gone = None if has_namesake(document.entities, entity) else entity.name
        reports = [report for report in document.reports if report.of != gone]
        return document.replace(entities=without(document.entities, entity), reports=reports)

    def describe(self) -> str:
        return f"Remove entity {self.entity}"
