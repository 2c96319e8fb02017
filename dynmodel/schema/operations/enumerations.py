from typing import Literal

from pydantic.json_schema import SkipJsonSchema

from dynmodel.schema.diff import show
from dynmodel.schema.document import Document, Enumeration, EnumValue, Label, Text
from dynmodel.schema.names import loose_key
from dynmodel.schema.operations.base import (
    BaseOperation,
    OperationError,
    added,
    find,
    has_namesake,
    renamed,
    swapped,
    with_each_attribute,
    with_enumeration,
    without,
)
from dynmodel.schema.renames import follow_merges, follow_renames


class CreateEnumeration(BaseOperation):
    """Add a fixed list of values, for attributes of type enum."""

    action: Literal["create_enumeration"] = "create_enumeration"
    enumeration: Text
    uid: SkipJsonSchema[Text] = ""
    values: tuple[EnumValue, ...]

    def apply(self, document: Document) -> Document:
        new = Enumeration(name=self.enumeration, uid=self.uid, values=self.values)
        return document.replace(enumerations=added(document.enumerations, new, "enumeration"))

    def describe(self) -> str:
        return f"Create enumeration {self.enumeration} with {', '.join(value.name for value in self.values)}"


class RenameEnumeration(BaseOperation):
    """Rename an enumeration. The attributes that use it follow. To change only its label, give its own name."""

    action: Literal["rename_enumeration"] = "rename_enumeration"
    enumeration: Text
    new_name: Text
    label: Label | None = None

    def apply(self, document: Document) -> Document:
        enumerations = renamed(document.enumerations, self.enumeration, self.new_name, self.label, "enumeration")
        result = document.replace(enumerations=enumerations)
        is_shared = has_namesake(document.enumerations, find(document.enumerations, self.enumeration, "enumeration"))
        return result if is_shared else follow_renames(document, result)

    def describe(self) -> str:
        if self.new_name == self.enumeration:
            return f"Label the enumeration {self.enumeration} as {show(self.label)}"
        return f"Rename enumeration {self.enumeration} to {self.new_name}"


class RemoveEnumeration(BaseOperation):
    """Remove an enumeration that no attribute uses any more."""

    action: Literal["remove_enumeration"] = "remove_enumeration"
    enumeration: Text

    def apply(self, document: Document) -> Document:
        old = find(document.enumerations, self.enumeration, "enumeration")
        return document.replace(enumerations=without(document.enumerations, old))

    def describe(self) -> str:
        return f"Remove enumeration {self.enumeration}"


class _ValueOperation(BaseOperation):
    enumeration: Text
    value: Text

    @property
    def _kind(self) -> str:
        return f"option of {self.enumeration.partition('#')[0]}"

    def _owner(self, document: Document) -> Enumeration:
        return find(document.enumerations, self.enumeration, "enumeration")


def _released(values: tuple[EnumValue, ...], name: str) -> list[EnumValue]:
    """A name that is in use again is no longer replaced."""
    key = loose_key(name)
    return [each.replace(replaces=[text for text in each.replaces if loose_key(text) != key]) for each in values]


class AddEnumValue(_ValueOperation):
    """Add a value to an enumeration."""

    action: Literal["add_enum_value"] = "add_enum_value"
    uid: SkipJsonSchema[Text] = ""
    label: Label | None = None

    def apply(self, document: Document) -> Document:
        owner, new = self._owner(document), EnumValue(name=self.value, uid=self.uid, label=self.label)
        return with_enumeration(document, owner, values=added(_released(owner.values, self.value), new, self._kind))

    def describe(self) -> str:
        return f"Add the value {self.value} to {self.enumeration}"


class RenameEnumValue(_ValueOperation):
    """Rename a value; records keep it. To change only its label, give its own name as `new_name`."""

    action: Literal["rename_enum_value"] = "rename_enum_value"
    new_name: Text
    label: Label | None = None

    def apply(self, document: Document) -> Document:
        owner = self._owner(document)
        values = renamed(_released(owner.values, self.new_name), self.value, self.new_name, self.label, self._kind)
        result = with_enumeration(document, owner, values=values)
        is_shared = has_namesake(owner.values, find(owner.values, self.value, self._kind))
        return result if is_shared else follow_renames(document, result)

    def describe(self) -> str:
        if self.new_name == self.value:
            return f"Label the value {self.enumeration}.{self.value} as {show(self.label)}"
        return f"Rename the value {self.enumeration}.{self.value} to {self.new_name}"


class SetReplaces(_ValueOperation):
    """Say which other texts become this value when a text attribute is converted to the enumeration."""

    action: Literal["set_replaces"] = "set_replaces"
    replaces: tuple[Text, ...]

    def apply(self, document: Document) -> Document:
        owner = self._owner(document)
        old = find(owner.values, self.value, self._kind)
        return with_enumeration(document, owner, values=swapped(owner.values, old, old.replace(replaces=self.replaces)))

    def describe(self) -> str:
        return f"Let {self.enumeration}.{self.value} replace {', '.join(self.replaces) or 'nothing'}"


class RemoveEnumValue(_ValueOperation):
    """Remove a value. Records that have it get the value `merge_into`, or else become empty there."""

    action: Literal["remove_enum_value"] = "remove_enum_value"
    merge_into: Text | None = None

    def apply(self, document: Document) -> Document:
        owner = self._owner(document)
        old = find(owner.values, self.value, self._kind)
        values = without(owner.values, old)
        if self.merge_into is None and has_namesake(owner.values, old):
            return with_enumeration(document, owner, values=values)
        if self.merge_into is None:
            return with_each_attribute(
                with_enumeration(document, owner, values=values),
                lambda each: (
                    each.replace(default=None) if (each.enumeration, each.default) == (owner.name, old.name) else each
                ),
            )
        if (heir := find(owner.values, self.merge_into, self._kind)) is old:
            raise OperationError("A value cannot be merged into itself.")
        values = swapped(values, heir, heir.replace(replaces=(*heir.replaces, old.name, *old.replaces)))
        return follow_merges(with_enumeration(document, owner, values=values), {(owner.name, old.name): heir.name})

    def describe(self) -> str:
        if self.merge_into:
            return f"Merge the value {self.value} of {self.enumeration} into {self.merge_into}"
        return f"Remove the value {self.value} from {self.enumeration}"
