"""Throwaway classes that mirror a table column for column, for DDL and for reading stored values as they are."""

from collections.abc import Iterable
from typing import Any

from django.apps.registry import Apps
from django.db import connection, models

from dynmodel.schema.conversions import Shape
from dynmodel.storage.catalogue import SOURCE, TARGET, Catalogue, Column
from dynmodel.storage.classes.fields import APP_LABEL, private_registry, value_field
from dynmodel.storage.layout import linked_table


def field_name(column: Column | str) -> str:
    # Wrapped, so that it can equal no attribute of a Django model and no other field's `_id` name.
    return f"c_{column if isinstance(column, str) else column.name}_c"


def physical_model(table: str, columns: Iterable[Column], catalogue: Catalogue, **meta: Any) -> Any:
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
        if column.foreign_key and (target := linked_table(str(column.shape.target), catalogue)):
            if target[0] not in targets:
                targets[target[0]] = _key_model(*target, column.shape, registry)
            field = models.ForeignKey(targets[target[0]], on_delete=models.DO_NOTHING, related_name="+", **options)
        else:
            field = stored_field(column.shape, **options)
        fields[field_name(column)] = field
    return table_model(table, {"id": models.BigAutoField(primary_key=True), **fields}, registry, **meta)


def stored_rows(table: str, columns: Iterable[Column]) -> Any:
    """For reading and writing values. A reference is a bare id here."""
    return physical_model(table, [column.loosened() for column in columns], Catalogue()).objects.all()


def linked_records(shape: Shape, catalogue: Catalogue) -> Any:
    """The keys of the records that a link may point at, or None if their table is gone."""
    target = linked_table(str(shape.target), catalogue)
    return target and _key_model(*target, shape, private_registry()).objects.values_list("pk", flat=True)


def link_columns(owner_uid: str, links: Column) -> tuple[Column, Column]:
    """The two columns of a link table."""
    source, target = Shape(type="reference", target=owner_uid), links.shape.model_copy(update={"type": "reference"})
    return (
        Column(name=SOURCE, shape=source, required=True, foreign_key=links.foreign_key),
        Column(name=TARGET, shape=target, required=True, foreign_key=links.foreign_key, index=True),
    )


LINK_META: dict[str, Any] = {"unique_together": [(field_name(SOURCE), field_name(TARGET))]}


def link_rows(links: Column) -> Any:
    return stored_rows(links.name, link_columns("", links))


def filled_values(table: str, column: Column, limit: int) -> tuple[int, list[tuple[int, Any]]]:
    """How many records have a value there, and the first few of them with their ids."""
    if not column.is_table:
        rows = stored_rows(table, [column]).filter(**{f"{field_name(column)}__isnull": False}).order_by("id")
        return rows.count(), list(rows.values_list("id", field_name(column))[:limit])
    links, source, target = link_rows(column), field_name(SOURCE), field_name(TARGET)
    keys = stored_rows(table, ()).filter(id__in=links.values(source)).order_by("id").values_list("id", flat=True)
    targets = links.order_by(target).values_list(target, flat=True)
    return keys.count(), [(key, tuple(targets.filter(**{source: key})[:100])) for key in keys[:limit]]


def stored_field(shape: Shape, **options: Any) -> models.Field[Any, Any]:
    definition = shape.item_definition
    if definition.is_text or definition.field is None:
        # Lengths are checked before a write, so a longer limit or a new enum value needs no DDL.
        return models.TextField(**options)
    return value_field(Shape(type=shape.key) if shape.is_link else shape, **options)


def db_type(shape: Shape) -> str:
    return str(stored_field(shape).db_type(connection))


def _key_model(table: str, key_column: str, shape: Shape, registry: Apps) -> Any:
    return table_model(table, {"id": stored_field(shape, primary_key=True, db_column=key_column)}, registry)


def table_model(table: str, fields: dict[str, models.Field[Any, Any]], registry: Apps, **meta: Any) -> Any:
    options = type("Meta", (), {"app_label": APP_LABEL, "db_table": table, "apps": registry, **meta})
    return type(table, (models.Model,), {"__module__": __name__, "Meta": options, **fields})
