"""A document beside its catalogue: from the names in the one to the tables, columns and codes in the other."""

import logging
from collections.abc import Callable
from typing import Any

from dynmodel.schema.conversions import Choice, Shape
from dynmodel.schema.document import Attribute, Entity, EnumValue, named
from dynmodel.schema.formulas.checking import Formula, check_condition
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import NULL, Constant, Node
from dynmodel.schema.hosts import HOST_MARK, host_models, is_host, key_type
from dynmodel.schema.scope import KEY_UID, Member, Scope
from dynmodel.storage.catalogue import Catalogue

logger = logging.getLogger(__name__)


def linked_table(target: str, catalogue: Catalogue) -> tuple[str, str] | None:
    """The table and key column behind a shape's target. None once that is purged or uninstalled."""
    if target in catalogue.tables:
        return catalogue.tables[target].name, "id"
    model = host_models().get(target.removeprefix(HOST_MARK)) if target.startswith(HOST_MARK) else None
    return model and (model._meta.db_table, model._meta.pk.column)


class Layout:
    def __init__(self, scope: Scope, catalogue: Catalogue) -> None:
        self.scope = scope
        self.catalogue = catalogue
        self._enum_shapes: dict[str, Shape] = {}
        self._grants: dict[tuple[str, str], Node] = {}

    def checked(self, check: Callable[..., Formula], entity: Entity, *arguments: Any, key: str) -> Formula:
        """A formula of the published document. One that no longer checks gives null."""
        try:
            return check(self.scope, entity, *arguments, key=key)
        except FormulaError as error:
            # It was valid when it was published, so a host model has changed under it.
            logger.error("A formula of %s gives nothing until it is corrected. %s", entity.name, error)
            return Formula(Constant(NULL, None), frozenset())

    def grant(self, entity: str, where: str) -> Node:
        if (entity, where) not in self._grants:
            owner = self.scope.entity(entity)
            assert owner is not None
            self._grants[entity, where] = self.checked(check_condition, owner, where, key="permissions").tree
        return self._grants[entity, where]

    def table(self, entity: str) -> tuple[str, str]:
        """The table of an entity or host model, and its key column."""
        found = linked_table(self.uid_of(entity), self.catalogue)
        assert found is not None
        return found

    def uid_of(self, entity: str) -> str:
        found = None if is_host(entity) else self.scope.entity(entity)
        return found.uid if found else HOST_MARK + entity

    def column(self, member: Member) -> str:
        """For a `many`, its link table."""
        if member.attribute.uid == KEY_UID:
            return self.table(member.owner.name)[1]
        if is_host(member.owner.name):
            return member.attribute.uid
        return self.catalogue.tables[member.owner.uid].attributes[member.attribute.uid].column.name

    def code(self, enumeration: str, value: str) -> str:
        owner = self.scope.enumeration(enumeration)
        found = owner and named(owner.values, value)
        assert owner is not None
        assert found is not None
        return self.catalogue.codes[owner.uid][found.uid]

    def shape(self, attribute: Attribute) -> Shape:
        if attribute.definition.has_precision:
            return Shape(type=attribute.type, digits=attribute.precision[0], places=attribute.precision[1])
        if attribute.to:
            return Shape(type=attribute.type, target=self.uid_of(attribute.to), key=key_type(attribute.to))
        if attribute.enumeration:
            return self.enum_shape(attribute.enumeration)
        return Shape(type=attribute.type, length=attribute.max_length)

    def enum_shape(self, name: str) -> Shape:
        if name not in self._enum_shapes:
            enumeration = self.scope.enumeration(name)
            assert enumeration is not None
            codes = self.catalogue.codes[enumeration.uid]
            choices = tuple(
                Choice(code=codes[each.uid], name=each.name, labels=_labels(each), replaces=each.replaces)
                for each in enumeration.values
            )
            self._enum_shapes[name] = Shape(type="enum", target=enumeration.uid, choices=choices)
        return self._enum_shapes[name]

    def entity_with(self, uid: str) -> Entity | None:
        return next((entity for entity in self.scope.document.entities if entity.uid == uid), None)


def _labels(value: EnumValue) -> tuple[str, ...]:
    return tuple(sorted(value.label.values())) if isinstance(value.label, dict) else (value.label_in(),)
