from typing import Literal

from dynmodel.schema.diff import contents
from dynmodel.schema.document import (
    Accept,
    Attribute,
    AttributePermissions,
    Document,
    Label,
    OnDelete,
    Part,
    Text,
    Value,
)
from dynmodel.schema.notation.formats import DateOrder, DecimalMark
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
from dynmodel.schema.types import STORED_OPTIONS, TYPE_OPTIONS, TYPES, TypeName
from dynmodel.schema.values import ValueRules
from dynmodel.schema.view_renames import map_view_names

#: An attribute takes only one of these.
_FIRST_VALUE_KEYS = {"default", "default_formula", "on_save"}


class AddAttribute(BaseOperation):
    """Add an attribute to an existing entity."""

    action: Literal["add_attribute"] = "add_attribute"
    entity: Text
    attribute: Attribute

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        attributes = added(entity.attributes, self.attribute, f"attribute of {entity.name}")
        return with_entity(document, entity, attributes=attributes)

    def describe(self) -> str:
        return f"Add {self.attribute.name}{contents(self.attribute)} to {self.entity}"


class RenameAttribute(BaseOperation):
    """Rename an attribute. Its values stay, and every formula, rule and view that uses it follows."""

    action: Literal["rename_attribute"] = "rename_attribute"
    entity: Text
    attribute: Text
    new_name: Text
    label: Label | None = None

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        kind = f"attribute of {entity.name}"
        attributes = renamed(entity.attributes, self.attribute, self.new_name, self.label, kind)
        result = with_entity(document, entity, attributes=attributes)
        is_shared = has_namesake(entity.attributes, find(entity.attributes, self.attribute, kind))
        return result if is_shared else follow_renames(document, result)

    def describe(self) -> str:
        return f"Rename {self.entity}.{self.attribute} to {self.new_name}"


class AttributeChanges(Part):
    type: TypeName | None = None
    label: Label | None = None
    description: Text | None = None
    to: Text | None = None
    reverse: Text | None = None
    on_delete: OnDelete | None = None
    inline: bool | None = None
    enumeration: Text | None = None
    length: int | None = None
    digits: int | None = None
    places: int | None = None
    unit: Text | None = None
    accept: Accept | None = None
    min: Value = None
    max: Value = None
    pattern: Text | None = None
    required: bool | None = None
    unique: bool | None = None
    index: bool | None = None
    default: Value = None
    default_formula: Text | None = None
    formula: Text | None = None
    on_save: Text | None = None
    fill: Text | None = None
    create_missing: bool | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    permissions: AttributePermissions | None = None


Clearable = Literal[
    "label",
    "description",
    "reverse",
    "length",
    "digits",
    "places",
    "unit",
    "accept",
    "min",
    "max",
    "pattern",
    "default",
    "default_formula",
    "formula",
    "on_save",
    "fill",
    "date_order",
    "decimal_mark",
    "permissions",
]


class UpdateAttribute(BaseOperation):
    """Set the keys in `changes`, and reset those in `clear`. A new type converts the existing values."""

    action: Literal["update_attribute"] = "update_attribute"
    entity: Text
    attribute: Text
    changes: AttributeChanges = AttributeChanges()
    clear: tuple[Clearable, ...] = ()

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        old = find(entity.attributes, self.attribute, f"attribute of {entity.name}")
        changes = self.changes.model_dump(exclude_none=True)
        new = updated(old, changes, self.clear)
        outdated = set(STORED_OPTIONS) if "formula" in changes else set()
        if changes.keys() & _FIRST_VALUE_KEYS:
            outdated |= _FIRST_VALUE_KEYS
        if (new.type, new.enumeration) != (old.type, old.enumeration):
            outdated |= _outdated_options(new, document)
        new = updated(new, {}, outdated - changes.keys())
        result = with_entity(document, entity, attributes=swapped(entity.attributes, old, new))
        return result if new.reverse == old.reverse else follow_renames(document, result)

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
    """Remove an attribute, from the views too. Whatever has it in a formula or a constraint must be changed."""

    action: Literal["remove_attribute"] = "remove_attribute"
    entity: Text
    attribute: Text

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        old = find(entity.attributes, self.attribute, f"attribute of {entity.name}")
        gone = None if has_namesake(entity.attributes, old) else old.name
        display = None if entity.display == gone else entity.display
        views = map_view_names(entity.views, lambda name: None if name == gone else name)
        attributes, fill = without(entity.attributes, old), entity.fill and entity.fill.without(gone)
        return with_entity(document, entity, attributes=attributes, display=display, views=views, fill=fill)

    def describe(self) -> str:
        return f"Remove {self.attribute} from {self.entity}"
