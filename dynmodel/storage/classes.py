"""The Django model classes of one version, all built together in a registry of their own."""

import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.base import ModelBase
from django.utils.functional import lazy
from django.utils.translation import get_language

from dynmodel.schema.document import Attribute, Document, Entity
from dynmodel.schema.names import first_free
from dynmodel.schema.values import ValueRules
from dynmodel.storage.catalogue import TABLE_PREFIX, Catalogue
from dynmodel.storage.fields import APP_LABEL, check_storable, private_registry, value_field

_ON_DELETE: dict[str, Any] = {"protect": models.PROTECT, "cascade": models.CASCADE, "set_null": models.SET_NULL}

#: Names that Django would take for something of its own: on a model, in a call, in a lookup or in the admin.
_RESERVED = frozenset(
    {*dir(models.Model), *dir(ModelBase)}
    | {"id", "objects", "Meta", "DoesNotExist", "MultipleObjectsReturned", "NotUpdated", "self", "defaults"}
    | {"exact", "in", "gt", "gte", "lt", "lte", "isnull", "resolve_expression", "as_sql", "filterable"}
    | {"get_absolute_url", "natural_key", "action_checkbox", "csrfmiddlewaretoken", "do_not_call_in_templates"}
    | {"alters_data"}
)
_GENERATED_METHOD = re.compile(r"get_(\w+_display|(next|previous)_by_\w+)")


class Record(models.Model):
    """Base of every entity's class."""

    _entity_class: ClassVar["EntityClass"]

    class Meta:
        abstract = True

    def __str__(self) -> str:
        entity_class = self._entity_class
        if display := entity_class.display:
            value = getattr(self, display.name)
            if value is not None:
                return str(dict(display.field.flatchoices).get(value, value))
        return f"{self._meta.verbose_name} {self.pk}"


@dataclass(frozen=True)
class AttributeField:
    rules: ValueRules
    field: models.Field[Any, Any]

    @property
    def attribute(self) -> Attribute:
        return self.rules.attribute

    @property
    def name(self) -> str:
        """The Python name. It is the attribute's own unless Django has a use for that."""
        return self.field.name


@dataclass(frozen=True)
class EntityClass:
    entity: Entity
    model: type[Any]
    #: By attribute name, in the document's order.
    fields: dict[str, AttributeField]
    display: AttributeField | None


def python_names(document: Document) -> dict[str, dict[str, str]]:
    """For each entity, by attribute uid: its field names, and under `<uid>+` the reverse names of references to it."""
    wanted = {entity.name: {each.uid: each.name for each in entity.attributes} for entity in document.entities}
    for _, attribute in document.attributes():
        if attribute.to and attribute.reverse:
            wanted[attribute.to][f"{attribute.uid}+"] = attribute.reverse
    return {entity.name: _free_names(entity, wanted[entity.name]) for entity in document.entities}


def _free_names(entity: Entity, wanted: dict[str, str]) -> dict[str, str]:
    references = {attribute.uid for attribute in entity.attributes if attribute.type == "reference"}
    taken = set(_RESERVED)
    names = {}
    # References choose first, since each also takes `<name>_id`.
    for uid, name in sorted(wanted.items(), key=lambda pair: (pair[0] not in references, pair[1])):
        suffixes = ("", "_id") if uid in references else ("",)

        def is_taken(candidate: str, suffixes: tuple[str, ...] = suffixes) -> bool:
            return any(candidate + suffix in taken for suffix in suffixes)

        if is_taken(name) or name.endswith("_") or _GENERATED_METHOD.fullmatch(name):
            name = first_free(f"attr_{name.rstrip('_')}", is_taken)
        taken.update(name + suffix for suffix in suffixes)
        names[uid] = name
    return names


def build_classes(document: Document, catalogue: Catalogue) -> dict[str, EntityClass]:
    """By entity name."""
    registry = private_registry()
    names = python_names(document)
    # A ready registry clears the caches of all its classes each time that one is added.
    registry.ready = False
    classes = {}
    for entity in document.entities:
        fields = {each.name: _field(entity, each, document, catalogue, names) for each in entity.attributes}
        meta = {
            "app_label": APP_LABEL,
            "apps": registry,
            "db_table": catalogue.tables[entity.uid].name,
            "managed": False,
            "default_permissions": (),
            "verbose_name": _per_language(entity.label_in),
            "verbose_name_plural": _per_language(entity.plural_in),
        }
        body = {
            "__module__": __name__,
            "Meta": type("Meta", (), meta),
            "id": models.BigAutoField("ID", primary_key=True),
        }
        body |= {names[entity.name][each.attribute.uid]: each.field for each in fields.values()}
        model: Any = type(_class_name(entity.uid, catalogue), (Record,), body)
        display = entity.display_attribute
        model._entity_class = EntityClass(entity, model, fields, fields[display.name] if display else None)
        classes[entity.name] = model._entity_class
    registry.ready = True
    registry.clear_cache()
    return classes


def _class_name(uid: str, catalogue: Catalogue) -> str:
    # Follows the table and not the entity, so that the admin's change history survives a rename.
    return catalogue.tables[uid].name.removeprefix(TABLE_PREFIX)


def _in_active_language(label_in: Callable[[str], str]) -> str:
    return label_in(get_language() or "en")


_per_language = lazy(_in_active_language, str)


def _field(
    entity: Entity,
    attribute: Attribute,
    document: Document,
    catalogue: Catalogue,
    names: dict[str, dict[str, str]],
) -> AttributeField:
    rules = ValueRules.of(attribute, document)
    column = catalogue.tables[entity.uid].attributes[attribute.uid].column
    options: dict[str, Any] = {
        "verbose_name": _per_language(attribute.label_in),
        "db_column": column.name,
        "null": not attribute.required,
        "blank": not attribute.required,
        "unique": attribute.unique,
    }
    if attribute.default is not None:
        options["default"] = partial(deepcopy, rules.default) if attribute.type == "json" else rules.default
    if rules.choices:
        options["choices"] = [(value.name, _per_language(value.label_in)) for value in rules.choices]
    field: models.Field[Any, Any]
    if attribute.to:
        field = models.ForeignKey(
            f"{APP_LABEL}.{_class_name(str(column.shape.target), catalogue)}",
            on_delete=_ON_DELETE[attribute.on_delete],
            related_name=names[attribute.to].get(f"{attribute.uid}+", f"{entity.name}_{attribute.name}+"),
            **options,
        )
    else:
        field = value_field(column.shape, **options)
        # Ours replace Django's, so that a form, a REST write and a review agree on what is valid.
        vars(field)["validators"] = [partial(_validate, rules)]
    return AttributeField(rules, field)


def _validate(rules: ValueRules, value: Any) -> None:
    try:
        check_storable(rules.clean(value))
    except ValueError as error:
        raise ValidationError(str(error), code="unfit") from None
