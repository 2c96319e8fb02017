"""Which log entries a user may see where grants hide rows: those of records that they see, or would if not deleted."""

from collections.abc import Iterable
from typing import Any

from django.db import connection
from django.db.models import BooleanField, Expression, F, Q

from dynmodel.records.access import Access
from dynmodel.records.changelog.deleted_rows import DeletedRows, can_be_asked_of_deleted, logged_links, shape_sets
from dynmodel.records.models import Change
from dynmodel.records.tables import batched
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.formulas import Givens, backend_of
from dynmodel.storage.formulas.statements import CommonTables, GivenValue, OwnColumn, Parameter, Sql, Statements

_RECORD, _BEFORE, _AFTER, _SHAPES = (OwnColumn(name, "") for name in ("record_id", "before", "after", "shape_set_id"))


class _OnChange(Expression):
    """A condition on a row of the log."""

    def __init__(self, sql: Sql, givens: Givens) -> None:
        super().__init__(BooleanField())
        self.sql, self.givens, self.key = sql, givens, F("pk")

    @property
    def identity(self) -> Any:
        return id(self.sql)

    def get_source_expressions(self) -> list[Any]:
        return [self.key]

    def set_source_expressions(self, exprs: Any) -> None:
        (self.key,) = exprs

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        table, text, parameters = compiler.compile(self.key)[0].rpartition(".")[0], [], []
        for piece in self.sql:
            if isinstance(piece, Parameter | GivenValue):
                is_given = isinstance(piece, GivenValue)
                parameters.append(piece.encode(self.givens.value_of(piece.node)) if is_given else piece.value())  # type: ignore[union-attr]
                text.append("%s")
            else:
                text.append(piece if isinstance(piece, str) else f"{table}.{connection.ops.quote_name(piece.name)}")
        return f"({''.join(text)})", tuple(parameters)


class RowVisibility:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._known: dict[EntityClass, dict[int, bool]] = {}
        self._conditions: dict[Any, Q] = {}

    @classmethod
    def of(cls, access: Access) -> "RowVisibility":
        """It remembers what it has found out, for as long as `access` is kept."""
        return vars(access).setdefault("_row_visibility", cls(access))  # type: ignore[no-any-return]

    def of_known_record(self, entity_class: EntityClass) -> Q:
        """On the log: the change is of a record that the user may see. A bulk load is of none."""
        if self._access.row_limits(entity_class.entity.name) is None:
            return Q()
        if entity_class not in self._conditions:
            common = CommonTables()
            sql = common.around(self._is_known(entity_class, [_RECORD], common))
            self._conditions[entity_class] = Q(_OnChange(sql, self._access.givens))
        return self._conditions[entity_class]

    def changes_known_links(self, field: AttributeField) -> Q:
        """On the log: an update adds or removes a link of this `many` to a record that the user may see."""
        if field in self._conditions:
            return self._conditions[field]
        uid, shape = field.attribute.uid, field.layout.shape(field.attribute)
        target = self._access.state.classes[str(field.attribute.to)]
        alike = shape_sets(field.entity.uid, lambda then: then(uid) == shape)
        sides, common = [], CommonTables()
        for values in (_BEFORE, _AFTER):
            source, key = logged_links(connection.vendor, [values], uid, shape)
            sides.append([f"SELECT {key} AS id FROM ", *source])
        differences: Sql = []
        for one, other in (sides, reversed(sides)):
            differences += [" OR EXISTS (SELECT 1 FROM (", *one, " EXCEPT ", *other, ") moved WHERE "]
            differences += [*self._is_known(target, ["moved.id"], common), ")"]
        sql: Sql = ["CASE WHEN ", _SHAPES, f" IN ({alike}) THEN 1 = 0", *differences, " ELSE 1 = 1 END"]
        self._conditions[field] = Q(after__has_key=uid) & Q(_OnChange(common.around(sql), self._access.givens))
        return self._conditions[field]

    def known_among(self, entity_class: EntityClass, keys: Iterable[int]) -> set[int]:
        """Those of the ids whose record the user may see, in its table or in the trash."""
        wanted = set(keys)
        found = self._access.seen_among(entity_class, wanted)
        known = self._known.setdefault(entity_class, {})
        deletes = Change.objects.filter(entity=entity_class.entity.uid, action=Change.Action.DELETE)
        for batch in batched(wanted - found - known.keys()):
            trashed = deletes.filter(self.of_known_record(entity_class), record_id__in=batch)
            seen = set(trashed.values_list("record_id", flat=True))
            known |= {key: key in seen for key in batch}
        return found | {key for key in wanted - found if known[key]}

    def _is_known(self, entity_class: EntityClass, key: Sql, common: CommonTables) -> Sql:
        layout, name, quote = entity_class.layout, entity_class.entity.name, connection.ops.quote_name
        conditions = [layout.grant(name, where) for where in self._access.row_limits(name) or ()]
        live = Statements(layout, quote, backend_of(connection).compile_formula, {}, common)
        sql = live.is_among(key, [quote(layout.table(name)[0])], conditions)
        if conditions := list(filter(can_be_asked_of_deleted, conditions)):
            trash = DeletedRows(layout, connection, conditions, common)
            sql += [" OR ", *trash.is_among(key, trash.deleted(entity_class.entity), conditions, trash.alias)]
        return sql
