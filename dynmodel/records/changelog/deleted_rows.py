"""Deleted records as rows again, read from their log entries, so that a grant's `where` can be asked of them."""

import json
from collections.abc import Sequence
from typing import Any

from dynmodel.records.models import Change, ShapeSet
from dynmodel.schema.conversions import Shape
from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.tree import Node, Place, Rollup, members_read, walk
from dynmodel.schema.hosts import is_host
from dynmodel.schema.scope import KEY_UID, Member
from dynmodel.storage.catalogue import SOURCE, TARGET
from dynmodel.storage.formulas import backend_of
from dynmodel.storage.formulas.statements import CommonTables, Sql, Statements, parameter
from dynmodel.storage.layout import Layout
from dynmodel.storage.physical import db_type

_LOG = Change._meta.db_table
#: No attribute's column has a space in its name.
_CHANGE_SET = '"change set"'


def can_be_asked_of_deleted(condition: Node) -> bool:
    """Not if it reads what pointed at the record and stayed, since the delete has cut those links."""
    first_steps = (each.hops[0] for each in walk(condition) if isinstance(each, Rollup) and each.place == Place())
    return not any(
        hop.is_reverse and (hop.attribute.type == "many" or hop.attribute.on_delete == "set_null")
        for hop in first_steps
    )


def shape_sets(entity_uid: str, fits: Any) -> str:
    """For SQL's IN: the entity's shape sets for which `fits`, given a function from uid to shape, is true."""
    found = [
        key
        for key, shapes in ShapeSet.objects.filter(entity=entity_uid).values_list("id", "shapes")
        if fits(lambda uid, shapes=shapes: Shape.model_validate(shapes[uid]) if uid in shapes else None)
    ]
    return ", ".join(map(str, found or [0]))


def logged_links(vendor: str, values: Sql, uid: str, shape: Shape) -> tuple[Sql, str]:
    """A FROM item named `link` with a row for each id of a logged `many`, and the SQL for that id."""
    if vendor == "sqlite":
        return ["json_each(", *values, ", ", *parameter(f"$.{json.dumps(uid)}"), ") link"], _as_stored(
            "link.value", shape
        )
    listed: Sql = ["(", *values, " -> ", *parameter(uid), "::text)"]
    source: Sql = [
        "jsonb_array_elements_text(CASE WHEN jsonb_typeof",
        *listed,
        " = 'array' THEN ",
        *listed,
        " END) link",
    ]
    return source, f"CAST(link AS {db_type(Shape(type=shape.key))})"


def _as_stored(sql: str, shape: Shape) -> str:
    return f"replace({sql}, '-', '')" if (shape.key if shape.is_link else shape.type) == "uuid" else sql


class DeletedRows(Statements):
    """For conditions on one deleted record, whose alias is `alias`.

    Its references reach other deleted records too, and its children are those that were deleted with it. A record is
    left out if an attribute that the conditions read has been added or converted since it was deleted.
    """

    alias = "deleted"

    def __init__(self, layout: Layout, connection: Any, conditions: Sequence[Node], common: CommonTables) -> None:
        super().__init__(layout, connection.ops.quote_name, backend_of(connection).compile_formula, {}, common)
        self._vendor = connection.vendor
        self._read = {each.identity: each for tree in conditions for each in members_read(tree)}.values()

    def records(self, hop: Member) -> Sql:
        entity = self.layout.scope.entity(str(hop.leads_to))
        if entity is None or is_host(entity.name):
            return super().records(hop)
        columns = "".join(f", {self._quote(self.layout.column(each))}" for each in self._columns(entity))
        live: Sql = [f"(SELECT id{columns} FROM ", *super().records(hop), f" UNION ALL SELECT id{columns} FROM "]
        together = f" WHERE gone.{_CHANGE_SET} = {self.alias}.{_CHANGE_SET}" if hop.is_reverse else ""
        return [*live, *self.deleted(entity), f" gone{together})"]

    def links(self, hop: Member) -> Sql:
        if hop.is_reverse:
            return super().links(hop)
        fitting, shape = self._fitting(hop.owner), self.layout.shape(hop.attribute)
        source, target = logged_links(self._vendor, [self._values(fitting)], hop.attribute.uid, shape)
        live: Sql = [f"SELECT {SOURCE}, {TARGET} FROM ", *super().links(hop)]
        logged: Sql = [f" UNION ALL SELECT entry.record_id, {target} FROM {_LOG} entry, ", *source]
        return [self.common.add([*live, *logged, *self._in_trash(hop.owner, fitting)])]

    def deleted(self, entity: Entity) -> Sql:
        """A FROM item with the id, the change set and the needed columns of each record that is in the trash."""
        fitting, sql = (
            self._fitting(entity),
            list[Any]([f"SELECT entry.record_id AS id, entry.change_set AS {_CHANGE_SET}"]),
        )
        for each in self._columns(entity):
            value = self._value(self._values(fitting), each.attribute.uid, self.layout.shape(each.attribute))
            sql += [", ", *value, f" AS {self._quote(self.layout.column(each))}"]
        return [self.common.add([*sql, f" FROM {_LOG} entry", *self._in_trash(entity, fitting)])]

    def _value(self, values: str, uid: str, shape: Shape) -> Sql:
        if self._vendor == "sqlite":
            start, end = _as_stored("|", shape).split("|")
            return [f"{start}json_extract({values}, ", *parameter(f"$.{json.dumps(uid)}"), f"){end}"]
        operator = "->" if shape.type == "json" else "->>"
        return [f"CAST({values} {operator} ", *parameter(uid), f"::text AS {db_type(shape)})"]

    def _values(self, fitting: str) -> str:
        # PostgreSQL may cast a row's value before it has looked at the WHERE.
        return f'(CASE WHEN entry.shape_set_id IN ({fitting}) THEN entry."before" END)'

    def _in_trash(self, entity: Entity, fitting: str) -> Sql:
        table = self._quote(self.layout.table(entity.name)[0])
        return [
            " WHERE entry.entity = ",
            *parameter(entity.uid),
            f" AND entry.action = 'delete' AND NOT entry.is_undone AND entry.has_values"
            f" AND entry.shape_set_id IN ({fitting})"
            f" AND NOT EXISTS (SELECT 1 FROM {table} again WHERE again.id = entry.record_id)",
        ]

    def _members(self, entity: Entity) -> list[Member]:
        return [each for each in self._read if each.owner.uid == entity.uid and each.attribute.uid != KEY_UID]

    def _columns(self, entity: Entity) -> list[Member]:
        return [each for each in self._members(entity) if each.attribute.type != "many"]

    def _fitting(self, entity: Entity) -> str:
        now = {each.attribute.uid: self.layout.shape(each.attribute) for each in self._members(entity)}
        return shape_sets(
            entity.uid, lambda then: all(then(uid) and shape.holds(then(uid)) for uid, shape in now.items())
        )
