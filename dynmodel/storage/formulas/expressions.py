"""A formula as a Django expression, and as a field that has no column."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from django.db import connection as default_connection
from django.db import models
from django.db.models import Expression, F, QuerySet

from dynmodel.schema.formulas.tree import Constant, Given, Node, members_read
from dynmodel.schema.types import TypeName
from dynmodel.storage.formulas import postgresql, sqlite
from dynmodel.storage.formulas.statements import CommonTables, GivenValue, OwnColumn, Parameter, Sql, Statements
from dynmodel.storage.layout import Layout
from dynmodel.storage.models import ActiveModel

#: A record that is not stored yet: by attribute uid, a field and its value.
UnsavedRow = Mapping[str, tuple[Any, Any]]

_NUMBER_FIELDS: dict[str, TypeName] = {"BigIntegerField": "integer", "DecimalField": "decimal", "FloatField": "float"}


@dataclass(frozen=True, eq=False)
class Givens:
    """What a formula is told from outside. By default nobody is acting and the record is new."""

    #: The acting user's key as the database takes it, and the names of their groups.
    user: Any = None
    groups: Callable[[], Collection[str]] = frozenset
    #: The result of each `old`, as `Program.exact_value` gives values.
    values: Mapping[Given, Any] = field(default_factory=dict)

    def value_of(self, node: Given) -> Any:
        match node:
            case Given(name="user"):
                return self.user
            case Given(name="in_group", arguments=[Constant(value=group)]):
                return group in self.groups()
        value = self.values.get(node)
        # JSON and files can only be tested for emptiness.
        return "filled" if node.type.kind == "opaque" and value is not None else value


NOTHING_GIVEN = Givens()


class Viewer(Protocol):
    """Whoever is being answered."""

    @property
    def givens(self) -> Givens: ...

    def row_limits(self, entity: str) -> tuple[str, ...] | None:
        """The conditions of which a row must meet one to be seen. None if no row is hidden."""

    def name_of(self, record: Any) -> str: ...


#: For the admin's pages, where Django follows links by itself. Elsewhere `viewed_by` says it for each query.
current_viewer: ContextVar[Viewer | None] = ContextVar("current_viewer", default=None)


def viewed_by(records: QuerySet[Any], viewer: Viewer) -> QuerySet[Any]:
    """The same records, whose formula attributes read only the rows that the viewer may see."""
    records = records.all()
    # Django copies a query's attributes to each query that is made from it.
    vars(records.query)["dynmodel_viewer"] = viewer
    return records


def backend_of(connection: Any) -> Any:
    """The module whose `compile_formula` writes this database's SQL."""
    return sqlite if connection.vendor == "sqlite" else postgresql


class Program:
    """A checked formula on the tables of one layout."""

    def __init__(self, tree: Node, layout: Layout) -> None:
        self.tree, self.layout = tree, layout
        self._compiled: dict[tuple[Any, ...], Sql] = {}

    @cached_property
    def _entities_read(self) -> list[str]:
        """Those that it reaches by a link, and whose grants hide rows."""
        targets = {member.leads_to for member in members_read(self.tree) if member.leads_to}
        entities = filter(None, map(self.layout.scope.entity, sorted(targets)))
        return [entity.name for entity in entities if entity.permissions.hides_rows]

    def row_limits(self, viewer: Viewer | None) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Each entity that it reads and of which the viewer sees only some rows, with the conditions for those."""
        pairs = ((name, viewer.row_limits(name)) for name in self._entities_read if viewer)
        return tuple((name, wheres) for name, wheres in pairs if wheres is not None)

    def sql(self, connection: Any, result: TypeName | None, viewer: Viewer | None, *, is_filter: bool) -> Sql:
        texts = self.row_limits(viewer)
        key = connection.vendor, result, texts, is_filter
        if key not in self._compiled:
            backend = backend_of(connection)
            limits = {name: [self.layout.grant(name, where) for where in wheres] for name, wheres in texts}
            statements = Statements(
                self.layout, connection.ops.quote_name, backend.compile_formula, limits, CommonTables()
            )
            sql = statements.holds(self.tree) if is_filter else backend.compile_formula(self.tree, statements, result)
            self._compiled.setdefault(key, statements.common.around(sql))
        return self._compiled[key]

    def value(self, output_field: Any, givens: Givens = NOTHING_GIVEN) -> "FormulaValue":
        """For a query on the formula's own table. It reads all rows, as the following do."""
        return FormulaValue(self, F("pk"), output_field, givens)

    def holds(self, givens: Givens = NOTHING_GIVEN) -> "FormulaValue":
        """For `filter`. Where the condition is not true, this may be either false or null."""
        return _Filter(self, F("pk"), models.BooleanField(), givens)

    def exact_value(self, givens: Givens = NOTHING_GIVEN) -> "FormulaValue":
        """Like `value`, as the formula itself has it: a number is a Decimal, and an enum value is its code."""
        return _ExactValue(self, F("pk"), models.Field(), givens)

    def holds_for(self, viewer: Viewer) -> "FormulaValue":
        """Like `holds`, but its paths and rollups read only the rows that the viewer may see."""
        expression = self.holds()
        expression.viewer = viewer
        return expression

    def evaluate(self, row: UnsavedRow, givens: Givens = NOTHING_GIVEN) -> Any:
        return evaluate_together([self], row, givens)[0]


def evaluate_together(programs: Sequence[Program], row: UnsavedRow, givens: Givens) -> Sequence[Any]:
    expressions = [program.exact_value(givens) for program in programs]
    for expression in expressions:
        expression.unsaved = row
    # A query needs a table, and this one has exactly one row.
    return ActiveModel.objects.values_list(*expressions).get() if expressions else ()


class FormulaValue(Expression):
    unsaved: UnsavedRow | None = None
    viewer: Viewer | None = None

    def __init__(self, program: Program, key: Any, output_field: Any, givens: Givens = NOTHING_GIVEN) -> None:
        """`key` is the record's id, from which the alias of its table is taken."""
        super().__init__(output_field)
        self.program, self.key, self.givens = program, key, givens

    def get_source_expressions(self) -> list[Any]:
        return [self.key]

    def set_source_expressions(self, exprs: Any) -> None:
        (self.key,) = exprs

    def viewer_of(self, compiler: Any) -> Viewer | None:
        return self.viewer

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        text, parameters, viewer = [], [], self.viewer_of(compiler)
        result, givens = _NUMBER_FIELDS.get(self.output_field.get_internal_type()), (viewer or self).givens
        for piece in self.program.sql(connection, result, viewer, is_filter=isinstance(self, _Filter)):
            if isinstance(piece, OwnColumn) and self.unsaved is None:
                table = compiler.compile(self.key)[0].rpartition(".")[0]
                text.append(f"{table}.{connection.ops.quote_name(piece.name)}")
            elif isinstance(piece, str):
                text.append(piece)
            else:
                text.append("%s")
                if isinstance(piece, GivenValue):
                    parameters.append(piece.encode(givens.value_of(piece.node)))
                else:
                    parameters.append(piece.value() if isinstance(piece, Parameter) else self._unsaved_value(piece))
        return f"({''.join(text)})", tuple(parameters)

    def _unsaved_value(self, column: OwnColumn) -> Any:
        field, value = (self.unsaved or {}).get(column.uid, (None, None))
        return None if value is None else field.get_db_prep_save(value, default_connection)


class _Filter(FormulaValue):
    pass


class _AttributeValue(FormulaValue):
    def viewer_of(self, compiler: Any) -> Viewer | None:
        return vars(compiler.query).get("dynmodel_viewer") or current_viewer.get()


class _ExactValue(FormulaValue):
    def get_db_converters(self, connection: Any) -> list[Any]:
        if connection.vendor != "sqlite":
            return []
        decode = sqlite.decoder(self.program.tree.type)
        return [lambda value, *rest: decode(value)]


class ComputedField:
    """Mixed into a value field. Wherever a query would name its column, the formula stands instead."""

    name: str
    model: Any
    get_program: Callable[[], Program]

    @property
    def cache_key(self) -> str:
        """Where a record keeps the result. A query can put it there with an annotation of this name."""
        return f"_result_of_{self.name}"

    def get_attname_column(self) -> tuple[str, None]:
        return self.name, None

    def contribute_to_class(self, cls: Any, name: str, private_only: bool = True) -> None:
        super().contribute_to_class(cls, name, private_only=True)  # type: ignore[misc]
        setattr(cls, name, property(self._result))

    def get_col(self, alias: str, output_field: Any = None) -> FormulaValue:
        return _AttributeValue(self.get_program(), self.model._meta.pk.get_col(alias), self)

    def _result(self, record: Any) -> Any:
        if record.pk is not None and self.cache_key not in vars(record):
            stored = self.model.objects.filter(pk=record.pk)
            vars(record)[self.cache_key] = stored.values_list(self.name, flat=True).first()
        return vars(record).get(self.cache_key)
