"""The index behind each entry of an entity's `unique`."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from django.db.models import F, Q, UniqueConstraint

from dynmodel.schema.document import Entity, Unique
from dynmodel.schema.formulas.conditions import Condition, Junction, index_condition
from dynmodel.storage.layout import Layout
from dynmodel.storage.physical import field_name

_LOOKUPS = {"=": "exact", "<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}


@dataclass(frozen=True)
class UniqueIndex:
    unique: Unique
    #: Follows from the columns and codes, so a rename changes no index.
    name: str
    columns: tuple[str, ...]
    #: On the fields of a physical model.
    condition: Q
    #: The uid of each attribute that it depends on.
    uids: frozenset[str]

    @classmethod
    def of(cls, entity: Entity, unique: Unique, layout: Layout) -> "UniqueIndex":
        members = [layout.scope.members(entity)[name] for name in unique.attributes]
        uids = {member.attribute.uid for member in members}
        condition = _as_q(index_condition(layout.scope, entity, unique.where), layout, uids) if unique.where else Q()
        table, columns = layout.table(entity.name)[0], tuple(map(layout.column, members))
        digest = sha256(f"{table} {columns} {condition}".encode()).hexdigest()[:8]
        return cls(unique, f"{table[:44]}_{digest}_key", columns, condition, frozenset(uids))

    def constraint(self) -> UniqueConstraint:
        # Given as expressions it is a plain index on both databases, which needs no rebuild of the table.
        columns = (F(field_name(column)) for column in self.columns)
        return UniqueConstraint(*columns, name=self.name, condition=self.condition or None)


def _as_q(condition: Condition, layout: Layout, uids: set[str]) -> Q:
    if isinstance(condition, Junction):
        return Q(*(_as_q(part, layout, uids) for part in condition.parts), _connector=condition.operator.upper())
    member, constant = condition.read.member, condition.constant
    uids.add(member.attribute.uid)
    name = field_name(layout.column(member))
    if constant.value is None:
        return Q((f"{name}__isnull", condition.operator == "="))
    value: Any = constant.value
    if constant.type.kind == "enum":
        value = layout.code(str(constant.type.target), value)
    elif constant.type.kind == "number":
        value = member.attribute.definition.parse(value)
    if condition.operator == "!=":
        return Q((f"{name}__isnull", False)) & ~Q((name, value))
    return Q((f"{name}__{_LOOKUPS[condition.operator]}", value))
