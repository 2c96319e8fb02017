"""A formula as a Django expression, and as a field that has no column."""

from collections.abc import Callable, Mapping
from typing import Any

from django.db import connection as default_connection
from django.db import models
from django.db.models import Expression, F

from dynmodel.schema.formulas.tree import Node
from dynmodel.schema.types import TypeName
from dynmodel.storage.formulas import postgresql, sqlite
from dynmodel.storage.formulas.statements import OwnColumn, Parameter, Sql, Statements
from dynmodel.storage.layout import Layout
from dynmodel.storage.models import ActiveModel

#: A record that is not stored yet: by attribute uid, a field and its value.
UnsavedRow = Mapping[str, tuple[Any, Any]]

_NUMBER_FIELDS: dict[str, TypeName] = {"BigIntegerField": "integer", "DecimalField": "decimal", "FloatField": "float"}


class Program:
    """A checked formula on the tables of one layout."""

    def __init__(self, tree: Node, layout: Layout) -> None:
        self.tree, self._layout = tree, layout
        self._compiled: dict[tuple[str, TypeName | None], Sql] = {}

    def sql(self, connection: Any, result: TypeName | None) -> Sql:
        key = connection.vendor, result
        if key not in self._compiled:
            backend = sqlite if connection.vendor == "sqlite" else postgresql
            sql = backend.compile_formula(self.tree, Statements(self._layout, connection.ops.quote_name), result)
            self._compiled.setdefault(key, sql)
        return self._compiled[key]

    def value(self, output_field: Any) -> "FormulaValue":
        """For a query on the formula's own table."""
        return FormulaValue(self, F("pk"), output_field)

    def exact_value(self) -> "FormulaValue":
        """Like `value`, as the formula itself has it: a number is a Decimal, and an enum value is its code."""
        return _ExactValue(self, F("pk"), models.Field())

    def evaluate(self, row: UnsavedRow) -> Any:
        expression = _ExactValue(self, F("pk"), models.Field())
        expression.unsaved = row
        # A query needs a table, and this one has exactly one row.
        return ActiveModel.objects.values_list(expression, flat=True).get()


class FormulaValue(Expression):
    unsaved: UnsavedRow | None = None

    def __init__(self, program: Program, key: Any, output_field: Any) -> None:
        """`key` is the record's id, from which the alias of its table is taken."""
        super().__init__(output_field)
        self.program, self.key = program, key

    def get_source_expressions(self) -> list[Any]:
        return [self.key]

    def set_source_expressions(self, exprs: Any) -> None:
        (self.key,) = exprs

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        text, parameters = [], []
        for piece in self.program.sql(connection, _NUMBER_FIELDS.get(self.output_field.get_internal_type())):
            if isinstance(piece, OwnColumn) and self.unsaved is None:
                table = compiler.compile(self.key)[0].rpartition(".")[0]
                text.append(f"{table}.{connection.ops.quote_name(piece.name)}")
            elif isinstance(piece, str):
                text.append(piece)
            else:
                text.append("%s")
                parameters.append(piece.value() if isinstance(piece, Parameter) else self._unsaved_value(piece))
        return f"({''.join(text)})", tuple(parameters)

    def _unsaved_value(self, column: OwnColumn) -> Any:
        field, value = (self.unsaved or {}).get(column.uid, (None, None))
        return None if value is None else field.get_db_prep_save(value, default_connection)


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
        return FormulaValue(self.get_program(), self.model._meta.pk.get_col(alias), self)

    def _result(self, record: Any) -> Any:
        if record.pk is not None and self.cache_key not in vars(record):
            stored = self.model.objects.filter(pk=record.pk)
            vars(record)[self.cache_key] = stored.values_list(self.name, flat=True).first()
        return vars(record).get(self.cache_key)
