"""The Django field behind each attribute type."""

import sys
from decimal import Decimal
from functools import cache
from typing import Any

from django.apps import AppConfig
from django.apps.registry import Apps
from django.db import connection, models
from django.utils.translation import gettext_lazy as _

from dynmodel.schema.conversions import Shape
from dynmodel.schema.types.numbers import significant_digits
from dynmodel.storage.files import FileField

APP_LABEL = "dyn"
SQLITE_EXACT_DIGITS = 15


class EnumField(models.CharField[str | None, str | None]):
    """Holds a value's name in Python and its code in the database."""

    def __init__(self, *args: Any, names_by_code: dict[str, str], **kwargs: Any) -> None:
        self.names_by_code = names_by_code
        self.codes_by_name = {name: code for code, name in names_by_code.items()}
        super().__init__(*args, **kwargs)

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> str | None:
        return None if value is None else self.names_by_code.get(value, value)

    def get_prep_value(self, value: Any) -> str | None:
        if value is None or value == "":
            return None
        if value not in self.codes_by_name:
            raise ValueError(f"{value!r} is not a value of {self.name}.")
        return self.codes_by_name[value]


_STORAGE_FIELDS: dict[str, type[models.Field[Any, Any]]] = {"enum": EnumField, "file": FileField}


def value_field(shape: Shape, mixin: Any = None, **options: Any) -> models.Field[Any, Any]:
    """The field for any shape but a link."""
    if shape.definition.has_precision:
        options |= {"max_digits": shape.digits, "decimal_places": shape.places}
    elif shape.type == "enum":
        options["names_by_code"] = shape.names_by_code
    elif shape.length:
        options["max_length"] = shape.length
    field_class: Any = shape.definition.field or _STORAGE_FIELDS[shape.type]
    field: models.Field[Any, Any] = (_mixed(mixin, field_class) if mixin else field_class)(**options)
    return field


@cache
def _mixed(mixin: Any, field_class: Any) -> type[models.Field[Any, Any]]:
    return type(field_class.__name__, (mixin, field_class), {"__module__": __name__})


def check_storable(value: Any) -> None:
    """Raises ValueError for a value that this database would change in silence."""
    inexact = isinstance(value, Decimal) and len(significant_digits(value)) > SQLITE_EXACT_DIGITS
    if inexact and connection.vendor == "sqlite":
        raise ValueError(f"SQLite keeps only {SQLITE_EXACT_DIGITS} significant digits exactly. PostgreSQL keeps all.")


class _EntitiesConfig(AppConfig):
    label = APP_LABEL
    verbose_name = _("Data")
    path = "."


def private_registry() -> Apps:
    """A registry of its own, so that no class built here is seen by migrations or by another version."""
    return Apps([_EntitiesConfig(__name__, sys.modules[__name__])])
