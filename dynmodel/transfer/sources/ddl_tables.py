"""Builds declarations from parsed statements, and lists each part that it has no place for."""

from typing import Any

from sqlglot import exp

from dynmodel.errors import InvalidArgumentError
from dynmodel.transfer.limits import check_width
from dynmodel.transfer.sources.sql_types import attribute_keys
from dynmodel.transfer.sources.table import Declaration, DeclaredColumn, ForeignKey, Table

#: Every record has an id of its own, and all text is Unicode.
_NEEDLESS = (exp.AutoIncrementColumnConstraint, exp.CharacterSetColumnConstraint)
_STORAGE_OPTIONS = (exp.EngineProperty, exp.CharacterSetProperty, exp.AutoIncrementProperty, exp.RowFormatProperty)


def _names(nodes: Any) -> tuple[str, ...]:
    """Empty if any of them is more than a column."""
    plain = [node.this if isinstance(node, exp.Ordered | exp.ColumnPrefix) else node for node in nodes]
    is_plain = all(isinstance(node, exp.Identifier | exp.Column | exp.Literal) for node in plain)
    return tuple(node.name for node in plain) if is_plain else ()


class TableReader:
    def __init__(self, file: str, dialect: str) -> None:
        self.tables: dict[str, Table] = {}
        self.omissions: list[str] = []
        self._file, self._dialect = file, dialect
        self._homes: dict[str, str] = {}
        self._enums: dict[str, tuple[str, ...]] = {}

    def take(self, statement: Any) -> bool:
        """False for a statement that has no equivalent at all."""
        kind, subject = str(statement.args.get("kind")).upper(), statement.this
        if isinstance(statement, exp.Create) and kind == "TABLE" and isinstance(subject, exp.Schema):
            return self._create(statement, subject)
        if isinstance(statement, exp.Create) and kind == "TYPE":
            values = statement.expression
            if isinstance(values, exp.DataType) and values.is_type("enum"):
                self._enums[subject.name.lower()] = _names(values.expressions)
                return True
        if isinstance(statement, exp.Create) and kind == "INDEX":
            table, options = self._find(subject.args.get("table")), subject.args.get("params")
            if table and options and not options.args.get("where"):
                return self._index(table, _names(options.args.get("columns") or ()), statement.args.get("unique"))
        if isinstance(statement, exp.Alter) and (table := self._find(subject)):
            for action in statement.args.get("actions") or ():
                for part in action.expressions if isinstance(action, exp.AddConstraint) else [action]:
                    self._add(table, part)
            return True
        return False

    def _find(self, node: Any) -> Table | None:
        return self.tables.get(node.name.lower()) if node else None

    def _create(self, statement: Any, schema: Any) -> bool:
        name, home = schema.this.name, schema.this.db
        if (first := self._homes.setdefault(name.lower(), home)) and home and first != home:
            raise InvalidArgumentError(
                f"{self._file} has a table {name} in both {first} and {home}. Import one schema at a time."
            )
        if self._find(schema.this):
            return False
        table = Table(file=self._file, sheet=schema.this.name, headers=[], declaration=Declaration())
        self.tables[schema.this.name.lower()] = table
        for part in schema.expressions:
            self._add(table, part)
        check_width(table.title, len(table.headers))
        for option in getattr(statement.args.get("properties"), "expressions", ()):
            if not isinstance(option, _STORAGE_OPTIONS):
                self._omit(str(table.sheet), option)
        return True

    def _add(self, table: Table, part: Any) -> None:
        if isinstance(part, exp.Constraint):
            for each in part.expressions:
                self._add(table, each)
        elif isinstance(part, exp.ColumnDef | exp.Identifier):
            self._column(table, part)
        elif not self._constrain(table, part, ()):
            self._omit(str(table.sheet), part)

    def _column(self, table: Table, node: Any) -> None:
        assert table.declaration is not None
        title, kind, column = f"{table.sheet}.{node.name}", node.args.get("kind"), DeclaredColumn()
        if kind is not None:
            sql = kind.sql(self._dialect if kind.is_type("user-defined") else None)
            own = self._enums.get(sql.rpartition(".")[2].strip('"').lower(), ())
            column.choices = _names(kind.expressions) if kind.is_type("enum") else own
            column.keys = attribute_keys(sql)
            if kind.is_type("array"):
                column.keys = {"type": "json"}
                self.omissions.append(f"{title} is an array, and becomes JSON.")
            elif column.keys == {"type": "decimal"}:
                self.omissions.append(f"{title} has no fixed precision, and gets the default one.")
            elif kind.this in exp.DataType.UNSIGNED_INTEGER_TYPES and column.keys == {"type": "integer"}:
                column.keys["min"] = 0
            elif not column.keys and not column.choices:
                self.omissions.append(f"The type {sql} of {title} has no equivalent, so it becomes text.")
        table.headers.append(node.name)
        table.declaration.columns.append(column)
        for constraint in node.args.get("constraints") or ():
            part = constraint.args.get("kind") or constraint
            if isinstance(part, exp.NotNullColumnConstraint):
                column.required = not part.args.get("allow_null")
            elif isinstance(part, exp.DefaultColumnConstraint):
                column.default = None if "nextval" in part.sql().lower() else part.this.unnest().sql()
                if isinstance(part.this, exp.Cast):
                    column.default = part.this.this.sql()
            elif isinstance(part, exp.CommentColumnConstraint):
                column.keys["description"] = part.name
            elif isinstance(part, exp.GeneratedAsIdentityColumnConstraint) and not part.expression:
                continue
            elif not isinstance(part, _NEEDLESS) and not self._constrain(table, part, (node.name,)):
                self._omit(title, part)

    def _constrain(self, table: Table, part: Any, own: tuple[str, ...]) -> bool:
        assert table.declaration is not None
        if isinstance(part, exp.PrimaryKey | exp.PrimaryKeyColumnConstraint):
            table.declaration.primary_key = own or _names(part.expressions)
            return bool(table.declaration.primary_key)
        if isinstance(part, exp.UniqueColumnConstraint):
            return self._index(table, own or _names(getattr(part.this, "expressions", ())), is_unique=True)
        if isinstance(part, exp.IndexColumnConstraint) and not part.args.get("kind"):
            return self._index(table, _names(part.expressions), is_unique=False)
        reference = part.args.get("reference") if isinstance(part, exp.ForeignKey) else part
        if isinstance(reference, exp.Reference) and (target := reference.find(exp.Table)):
            action = next(iter(part.sql().upper().split("ON DELETE ")[1:]), "")
            link = ForeignKey(own or _names(part.expressions), target.name, _names(reference.this.expressions), action)
            table.declaration.foreign_keys.append(link)
            return True
        return isinstance(part, exp.AlterColumn) and "nextval" in part.sql().lower()

    def _index(self, table: Table, columns: tuple[str, ...], is_unique: Any) -> bool:
        assert table.declaration is not None
        if columns and is_unique:
            table.declaration.uniques.append(columns)
        elif len(columns) == 1:
            table.declaration.indexed += columns
        else:
            return False
        return True

    def _omit(self, title: str, part: Any) -> None:
        self.omissions.append(f"In {title}, this is not carried over: {(part.sql(self._dialect) or part.sql())[:200]}")
