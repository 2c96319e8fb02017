from typing import Any, Literal

from pydantic import ValidationError

from dynmodel.schema.attribute_types import TYPE_OPTIONS, TYPES, TypeName
from dynmodel.schema.diff import contents
from dynmodel.schema.document import Attribute, Document, Label, OnDelete, Part, Text, Value
from dynmodel.schema.operations.base import (
    BaseOperation,
    OperationError,
    added,
    describe_changes,
    find,
    renamed,
    swapped,
    with_entity,
    without,
)
from dynmodel.schema.values import ValueRules


class AddAttribute(BaseOperation):
    """Add an attribute to an existing entity."""

    action: Literal["add_attribute"] = "add_attribute"
    entity: Text
    attribute: Attribute

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        attributes = added(entity.attributes, self.attribute, f"attribute of {self.entity}")
        return with_entity(document, entity, attributes=attributes)

    def describe(self) -> str:
        return f"Add {self.attribute.name}{contents(self.attribute)} to {self.entity}"


class RenameAttribute(BaseOperation):
    """Rename an attribute. Its values stay."""

    action: Literal["rename_attribute"] = "rename_attribute"
    entity: Text
    attribute: Text
    new_name: Text
    label: Label | None = None

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        kind = f"attribute of {self.entity}"
        return with_entity(
            document,
            entity,
            attributes=renamed(entity.attributes, self.attribute, self.new_name, self.label, kind),
            display=self.new_name if entity.display == self.attribute else entity.display,
        )

    def describe(self) -> str:
        return f"Rename {self.entity}.{self.attribute} to {self.new_name}"


class AttributeChanges(Part):
    type: TypeName | None = None
    label: Label | None = None
    description: Text | None = None
    to: Text | None = None
    reverse: Text | None = None
    on_delete: OnDelete | None = None
    enumeration: Text | None = None
    length: int | None = None
    digits: int | None = None
    places: int | None = None
    min: Value = None
    max: Value = None
    required: bool | None = None
    unique: bool | None = None
    index: bool | None = None
    default: Value = None


class UpdateAttribute(BaseOperation):
    """Set the keys in `changes`, and reset those in `clear`. A new type converts the existing values."""

    action: Literal["update_attribute"] = "update_attribute"
    entity: Text
    attribute: Text
    changes: AttributeChanges = AttributeChanges()
    clear: tuple[
        Literal["label", "description", "reverse", "length", "digits", "places", "min", "max", "default"], ...
    ] = ()

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        old = find(entity.attributes, self.attribute, f"attribute of {self.entity}")
        changes: dict[str, Any] = {**dict.fromkeys(self.clear), **self.changes.model_dump(exclude_none=True)}
        try:
            new = old.replace(**changes)
        except ValidationError as error:
            problem = error.errors()[0]
            raise OperationError(f"{' '.join(map(str, problem['loc']))}: {problem['msg']}.") from None
        if (new.type, new.enumeration) != (old.type, old.enumeration):
            new = new.replace(**dict.fromkeys(_outdated_options(new, document) - changes.keys()))
        return with_entity(document, entity, attributes=swapped(entity.attributes, old, new))

    def describe(self) -> str:
        return f"Change {self.entity}.{self.attribute}: {describe_changes(self.changes.as_json(), self.clear)}"


def _outdated_options(attribute: Attribute, document: Document) -> set[str]:
    """The keys that made sense only for the attribute's previous type."""
    outdated = set(TYPE_OPTIONS - TYPES[attribute.type].options)
    rules = ValueRules.of(attribute, document)
    for key in ("default", "min", "max"):
        try:
            rules.parse(getattr(attribute, key))
        except ValueError:
            outdated.add(key)
    return outdated


class RemoveAttribute(BaseOperation):
    """Remove an attribute."""

    action: Literal["remove_attribute"] = "remove_attribute"
    entity: Text
    attribute: Text

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        old = find(entity.attributes, self.attribute, f"attribute of {self.entity}")
        display = None if entity.display == self.attribute else entity.display
        return with_entity(document, entity, attributes=without(entity.attributes, old), display=display)

    def describe(self) -> str:
        return f"Remove {self.attribute} from {self.entity}"
