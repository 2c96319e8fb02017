"""The Django field behind each attribute type."""

import sys
from decimal import Decimal
from functools import cache
from typing import Any

from django.apps import AppConfig
from django.apps.registry import Apps
from django.db import connection, models
from django.utils.translation import gettext_lazy as _

from dynmodel.schema.attribute_types import TypeName
from dynmodel.schema.conversions import Shape
from dynmodel.schema.values import significant_digits
from dynmodel.storage.files import FileField

APP_LABEL = "dyn"
SQLITE_EXACT_DIGITS = 15


class TextField(models.TextField[str | None, str | None]):
    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        kwargs.setdefault("empty_value", None)
        return super().formfield(*args, **kwargs)


class JSONField(models.JSONField[Any, Any]):
    # An empty list or object is a value.
    empty_values = (None, "")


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


_FIELDS: dict[TypeName, type[models.Field[Any, Any]]] = {
    "string": models.CharField,
    "text": TextField,
    "email": models.EmailField,
    "url": models.URLField,
    "integer": models.BigIntegerField,
    "float": models.FloatField,
    "boolean": models.BooleanField,
    "date": models.DateField,
    "time": models.TimeField,
    "datetime": models.DateTimeField,
    "uuid": models.UUIDField,
    "json": JSONField,
    "file": FileField,
    "decimal": models.DecimalField,
    "enum": EnumField,
}


def value_field(shape: Shape, mixin: Any = None, **options: Any) -> models.Field[Any, Any]:
    """The field for any shape but a link."""
    if shape.type == "decimal":
        options |= {"max_digits": shape.digits, "decimal_places": shape.places}
    elif shape.type == "enum":
        options["names_by_code"] = shape.names_by_code
    elif shape.length:
        options["max_length"] = shape.length
    return (_mixed(mixin, shape.type) if mixin else _FIELDS[shape.type])(**options)


@cache
def _mixed(mixin: Any, type_name: TypeName) -> type[models.Field[Any, Any]]:
    return type(_FIELDS[type_name].__name__, (mixin, _FIELDS[type_name]), {"__module__": __name__})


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
