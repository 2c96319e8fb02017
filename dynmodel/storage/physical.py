"""Throwaway classes that mirror a table column for column, for DDL and for reading stored values as they are."""

from collections.abc import Iterable
from typing import Any

from django.apps.registry import Apps
from django.db import models

from dynmodel.schema.attribute_types import TYPES
from dynmodel.storage.catalogue import Catalogue, Column
from dynmodel.storage.fields import APP_LABEL, private_registry, value_field


def field_name(column: Column) -> str:
    # Wrapped, so that it can equal no attribute of a Django model and no other field's `_id` name.
    return f"c_{column.name}_c"


def physical_model(table: str, columns: Iterable[Column], catalogue: Catalogue) -> Any:
    registry = private_registry()
    fields = {}
    targets: dict[str, Any] = {table: "self"}
    for column in columns:
        options: dict[str, Any] = {
            "db_column": column.name,
            "null": not column.required,
            "unique": column.unique,
            "db_index": column.index,
        }
        field: models.Field[Any, Any]
        if column.foreign_key:
            target = catalogue.tables[str(column.shape.target)].name
            if target not in targets:
                targets[target] = _model(target, {}, registry)
            field = models.ForeignKey(targets[target], on_delete=models.DO_NOTHING, related_name="+", **options)
        elif TYPES[column.shape.type].is_text or column.shape.type == "enum":
            # Lengths are checked before a write, so a longer limit or a new enum value needs no DDL.
            field = models.TextField(**options)
        else:
            field = value_field(column.shape, **options)
        fields[field_name(column)] = field
    return _model(table, fields, registry)


def _model(table: str, fields: dict[str, models.Field[Any, Any]], registry: Apps) -> Any:
    meta = type("Meta", (), {"app_label": APP_LABEL, "db_table": table, "apps": registry})
    key = models.BigAutoField(primary_key=True)
    return type(table, (models.Model,), {"__module__": __name__, "Meta": meta, "id": key, **fields})
