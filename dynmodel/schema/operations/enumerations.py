from collections.abc import Sequence
from typing import Literal

from dynmodel.schema.diff import show
from dynmodel.schema.document import Document, Enumeration, EnumValue, Label, Text
from dynmodel.schema.operations.base import (
    BaseOperation,
    added,
    find,
    renamed,
    swapped,
    with_each_attribute,
    without,
)


class CreateEnumeration(BaseOperation):
    """Add a fixed list of values, for attributes of type enum."""

    action: Literal["create_enumeration"] = "create_enumeration"
    enumeration: Text
    values: tuple[EnumValue, ...]

    def apply(self, document: Document) -> Document:
        new = Enumeration(name=self.enumeration, values=self.values)
        return document.replace(enumerations=added(document.enumerations, new, "enumeration"))

    def describe(self) -> str:
        return f"Create enumeration {self.enumeration} with {', '.join(value.name for value in self.values)}"


class RenameEnumeration(BaseOperation):
    """Rename an enumeration. The attributes that use it follow."""

    action: Literal["rename_enumeration"] = "rename_enumeration"
    enumeration: Text
    new_name: Text

    def apply(self, document: Document) -> Document:
        enumerations = renamed(document.enumerations, self.enumeration, self.new_name, None, "enumeration")
        return with_each_attribute(
            document.replace(enumerations=enumerations),
            lambda each: each.replace(enumeration=self.new_name) if each.enumeration == self.enumeration else each,
        )

    def describe(self) -> str:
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
        return f"option of {self.enumeration}"

    def _values(self, document: Document) -> tuple[EnumValue, ...]:
        return find(document.enumerations, self.enumeration, "enumeration").values

    def _with_values(self, document: Document, values: Sequence[EnumValue], default: str | None) -> Document:
        """Attributes whose default is this operation's value get `default` instead."""
        old = find(document.enumerations, self.enumeration, "enumeration")
        return with_each_attribute(
            document.replace(enumerations=swapped(document.enumerations, old, old.replace(values=values))),
            lambda each: (
                each.replace(default=default)
                if (each.enumeration, each.default) == (self.enumeration, self.value)
                else each
            ),
        )


class AddEnumValue(_ValueOperation):
    """Add a value to an enumeration."""

    action: Literal["add_enum_value"] = "add_enum_value"
    label: Label | None = None

    def apply(self, document: Document) -> Document:
        values = added(self._values(document), EnumValue(name=self.value, label=self.label), self._kind)
        return self._with_values(document, values, self.value)

    def describe(self) -> str:
        return f"Add the value {self.value} to {self.enumeration}"


class RenameEnumValue(_ValueOperation):
    """Rename a value; records keep it. To change only its label, give its own name as `new_name`."""

    action: Literal["rename_enum_value"] = "rename_enum_value"
    new_name: Text
    label: Label | None = None

    def apply(self, document: Document) -> Document:
        values = renamed(self._values(document), self.value, self.new_name, self.label, self._kind)
        return self._with_values(document, values, self.new_name)

    def describe(self) -> str:
        if self.new_name == self.value:
            return f"Label the value {self.enumeration}.{self.value} as {show(self.label)}"
        return f"Rename the value {self.enumeration}.{self.value} to {self.new_name}"


class RemoveEnumValue(_ValueOperation):
    """Remove a value. Records that have it become empty there."""

    action: Literal["remove_enum_value"] = "remove_enum_value"

    def apply(self, document: Document) -> Document:
        values = self._values(document)
        return self._with_values(document, without(values, find(values, self.value, self._kind)), None)

    def describe(self) -> str:
        return f"Remove the value {self.value} from {self.enumeration}"
