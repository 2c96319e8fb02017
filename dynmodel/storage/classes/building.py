"""The Django model classes of one version, all built together in a registry of their own."""

from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial
from typing import Any

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db import models
from django.utils.functional import lazy
from django.utils.html import escape
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _

from dynmodel.schema.document import Attribute, Element, Entity
from dynmodel.schema.hosts import host_models, is_host
from dynmodel.schema.scope import Member
from dynmodel.schema.values import ValueRules
from dynmodel.storage.catalogue import TABLE_PREFIX
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record
from dynmodel.storage.classes.fields import APP_LABEL, check_storable, private_registry, value_field
from dynmodel.storage.classes.host_many import HostManyField
from dynmodel.storage.classes.python_names import python_names
from dynmodel.storage.files import check_upload
from dynmodel.storage.formulas import ComputedField
from dynmodel.storage.layout import Layout


class BaseClasses:
    """What the classes of records and of links inherit from. `dynmodel.records` puts in those that log every write."""

    record: type[Any] = Record
    link: type[Any] = models.Model


def _protect(collector: Any, field: Any, holders: Any, using: str) -> None:
    """Django's own would let a record that points at itself keep itself from being deleted."""
    if field.model is field.related_model:
        holders = holders.exclude(pk=models.F(field.attname))
    if holders:
        models.PROTECT(collector, field, holders, using)


_ON_DELETE: dict[str, Any] = {"protect": _protect, "cascade": models.CASCADE, "set_null": models.SET_NULL}

#: By the identity of an attribute, which its rules keep alive, and its column: those rules and a field of no class.
_Patterns = dict[tuple[int, str], tuple[ValueRules, Any]]
_last_patterns: _Patterns = {}


def build_classes(layout: Layout) -> dict[str, EntityClass]:
    """By entity name."""
    global _last_patterns
    builder = _Builder(layout)
    # A ready registry clears the caches of all its classes each time that one is added.
    builder.registry.ready = False
    classes = {entity.name: builder.entity_class(entity) for entity in layout.scope.document.entities}
    builder.registry.ready = True
    builder.registry.clear_cache()
    _last_patterns = builder.patterns
    return classes


def _in_active_language(label_in: Callable[[str], str]) -> str:
    return label_in(get_language() or "en")


_per_language = lazy(_in_active_language, str)


def _label_of(element: Element) -> Any:
    """A plain text where it can be, which is much lighter than a lazy one."""
    return _per_language(element.label_in) if isinstance(element.label, dict) else element.label_in()


def _label(table: str) -> str:
    # Follows the table and not the entity, so that the admin's change history survives a rename.
    return f"{APP_LABEL}.{table.removeprefix(TABLE_PREFIX)}"


class _Builder:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.registry = private_registry()
        self.names = python_names(layout.scope.document)
        self.patterns: _Patterns = {}

    def entity_class(self, entity: Entity) -> EntityClass:
        fields = {each.name: self._attribute_field(entity, each) for each in entity.all_attributes}
        model = self._model(
            self.layout.table(entity.name)[0],
            BaseClasses.record,
            {self.names[entity.name][each.attribute.uid]: each.field for each in fields.values()},
            verbose_name=_label_of(entity),
            verbose_name_plural=_per_language(entity.plural_in),
        )
        for each in fields.values():
            if each.is_many:
                self._link_model(model, each)
        entity_class = model._entity_class = EntityClass(entity, model, fields, self.layout)
        return entity_class

    def _model(self, table: str, base: type[Any], fields: dict[str, Any], **options: Any) -> Any:
        meta = {"app_label": APP_LABEL, "apps": self.registry, "managed": False, "default_permissions": ()}
        # Django's related managers write through the base manager.
        meta["base_manager_name"] = "objects"
        body = {
            "__module__": __name__,
            "Meta": type("Meta", (), {**meta, "db_table": table, **options}),
            "id": models.BigAutoField("ID", primary_key=True),
        }
        return type(_label(table).partition(".")[2], (base,), body | fields)

    def _link_model(self, owner: Any, field: AttributeField) -> None:
        table = self.layout.column(Member(field.entity, field.attribute))
        ends = {"source": owner, "target": self._target(str(field.attribute.to))}
        fields: dict[str, Any] = {
            name: models.ForeignKey(end, on_delete=models.CASCADE, related_name=f"{table}_{name}+")
            for name, end in ends.items()
        }
        fields["__str__"] = lambda link: f"{link.source_id} → {link.target_id}"
        self._model(
            table, BaseClasses.link, fields, auto_created=owner, verbose_name=_("link"), verbose_name_plural=_("links")
        )

    def _attribute_field(self, entity: Entity, attribute: Attribute) -> AttributeField:
        """A field that follows from its attribute alone is copied from the last version, which is much quicker."""
        if attribute.to or attribute.formula or attribute.enumeration or attribute.type == "file":
            return self._new_field(entity, attribute)
        key = id(attribute), self.layout.catalogue.tables[entity.uid].attributes[attribute.uid].column.name
        if (pattern := _last_patterns.get(key)) is None:
            new = self._new_field(entity, attribute)
            pattern = new.rules, new.field
        self.patterns[key], field = pattern, copy(pattern[1])
        # A class has its fields in the order of these numbers.
        field.creation_counter = models.Field.creation_counter
        models.Field.creation_counter += 1
        return AttributeField(pattern[0], field, entity, self.layout)

    def _new_field(self, entity: Entity, attribute: Attribute) -> AttributeField:
        rules = ValueRules.of(attribute, self.layout.scope.document)
        options: dict[str, Any] = {
            "verbose_name": _label_of(attribute),
            # The admin prints help texts as markup.
            "help_text": escape(attribute.description) if attribute.description else "",
            "blank": not attribute.required or bool(attribute.default_formula or attribute.on_save),
        }
        if attribute.type != "many":
            options |= {"null": not attribute.required, "unique": attribute.unique}
        if rules.choices:
            options["choices"] = [(value.name, _label_of(value)) for value in rules.choices]
        if attribute.default is not None:
            options["default"] = partial(deepcopy, rules.default) if attribute.type == "json" else rules.default
        if attribute.accept:
            options["images_only"] = True
        field: Any
        if attribute.formula:
            field = value_field(self.layout.shape(attribute), ComputedField, editable=False, **options)
        elif attribute.to:
            field = self._link_field(entity, attribute, options)
        else:
            field = value_field(
                self.layout.shape(attribute), db_column=self.layout.column(Member(entity, attribute)), **options
            )
            # Ours replace Django's, so that a form, a REST write and a review agree on what is valid.
            vars(field)["validators"] = [check_upload if attribute.type == "file" else partial(_validate, rules)]
        each = AttributeField(rules, field, entity, self.layout)
        if attribute.formula:
            field.get_program = lambda: each.program
        return each

    def _link_field(self, entity: Entity, attribute: Attribute, options: dict[str, Any]) -> Any:
        target, name = str(attribute.to), self.layout.column(Member(entity, attribute))
        hidden = f"{self.layout.table(entity.name)[0]}_{name}+"
        options["related_name"] = self.names.get(target, {}).get(f"{attribute.uid}+", hidden)
        if attribute.type == "many":
            through = {"through": _label(name), "through_fields": ("source", "target"), "symmetrical": False}
            field_class: Any = HostManyField if is_host(target) else models.ManyToManyField
            return field_class(self._target(target), **through, **options)
        return models.ForeignKey(
            self._target(target), on_delete=_ON_DELETE[attribute.on_delete], db_column=name, **options
        )

    def _target(self, name: str) -> Any:
        if not is_host(name):
            return _label(self.layout.table(name)[0])
        if (host := host_models().get(name)) is None:
            raise ImproperlyConfigured(
                f"The published model links to {name}, which is not installed. Install it again, and publish a model "
                "without that link before you remove it."
            )
        # Lets a foreign key resolve. The host is in none of the registry's apps, so nothing is added to it.
        self.registry.all_models[host._meta.app_label][host._meta.model_name] = host
        return host


def _validate(rules: ValueRules, value: Any) -> None:
    try:
        check_storable(rules.clean(value))
    except ValueError as error:
        raise ValidationError(str(error), code="unfit") from None
