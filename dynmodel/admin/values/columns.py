"""What stands for an attribute in a list's `list_display`, and among a form's read-only fields."""

from dataclasses import dataclass
from typing import cast

from django.utils.html import escape
from django.utils.safestring import SafeString
from django.utils.text import capfirst

from dynmodel.admin.values.drawing import value_html
from dynmodel.records.access import Access
from dynmodel.records.names import record_name
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record
from dynmodel.storage.formulas import current_viewer


def screen_access() -> Access:
    """That of the user whose page is being drawn, for where Django passes no request."""
    return cast(Access, current_viewer.get())


@dataclass(unsafe_hash=True)
class ValueColumn:
    """Two for one attribute are equal, since the admin asks for its columns again to learn which can be sorted."""

    entity_class: EntityClass
    #: None for the id.
    field: AttributeField | None
    #: Whether it holds the record's number, and shows it as the name: "Invoice 98".
    is_name: bool = False
    cut: bool = True

    def __post_init__(self) -> None:
        options = self.entity_class.model._meta
        own = self.field.field if self.field else options.pk
        self.__name__ = own.name
        self.attribute_name = self.field.attribute.name if self.field else "id"
        self.short_description = capfirst(options.verbose_name) if self.is_name else own.verbose_name
        self.admin_order_field = None if self.field and self.field.is_many else own.attname
        self.is_number = bool(self.field and self.field.attribute.definition.is_number and not self.is_name)

    def __call__(self, record: Record, *, links: bool = True) -> SafeString:
        access = screen_access()
        if self.is_name:
            return escape(record_name(access, record))
        if self.field is None:
            return escape(str(record.pk))
        return value_html(access, self.field, record, links=links, cut=self.cut)


def list_column(access: Access, entity_class: EntityClass, name: str) -> ValueColumn:
    """For the name of an attribute that the user sees, or `id`."""
    field, naming = entity_class.fields.get(name), access.name_fields(entity_class)
    is_name = entity_class.naming.is_number and field in naming if field else not naming
    return ValueColumn(entity_class, field, is_name)
