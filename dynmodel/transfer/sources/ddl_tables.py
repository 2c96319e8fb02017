"""Builds declarations from parsed statements, and lists each part that it has no place for."""

from copy import deepcopy
from typing import Any

from sqlglot import exp

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.schema.validation import MAX_ENTITIES
from dynmodel.transfer.limits import check_width
from dynmodel.transfer.sources.sql_parsing import Unread
from dynmodel.transfer.sources.sql_types import attribute_keys
from dynmodel.transfer.sources.table import Declaration, DeclaredColumn, ForeignKey, Table

#: Every record has an id of its own, and all text is Unicode.
_NEEDLESS = (exp.AutoIncrementColumnConstraint, exp.CharacterSetColumnConstraint)
#: Each domain in a chain has the constraints of all those before it.
_MAX_DOMAIN_CONSTRAINTS = 100
_STORAGE_OPTIONS = (exp.EngineProperty, exp.CharacterSetProperty, exp.AutoIncrementProperty, exp.RowFormatProperty)


def _names(nodes: Any) -> tuple[str, ...]:
    """Empty if any of them is more than a column."""
    plain = [node.this if isinstance(node, exp.Ordered | exp.ColumnPrefix) else node for node in nodes]
    is_plain = all(isinstance(node, exp.Identifier | exp.Column | exp.Literal) for node in plain)
    return tuple(node.name for node in plain) if is_plain else ()


def _type_name(sql: str) -> str:
    return sql.rpartition(".")[2].strip('"').lower()


def _place(table: Table, name: str, column: DeclaredColumn) -> None:
    """A column that is inherited and defined again is one column."""
    assert table.declaration is not None
    if name in table.headers:
        at = table.headers.index(name)
        column.required = column.required or table.declaration.columns[at].required
        table.declaration.columns[at] = column
    else:
        check_width(table.title, len(table.headers) + 1)
        table.headers.append(name)
        table.declaration.columns.append(column)


class TableReader:
    def __init__(self, file: str, dialect: str) -> None:
        self.tables: dict[str, Table] = {}
        self.omissions: list[str] = []
        self._file, self._dialect = file, dialect
        self._homes: dict[str, str] = {}
        self._enums: dict[str, tuple[str, ...]] = {}
        #: The type and the constraints of each.
        self._domains: dict[str, tuple[Any, list[Any]]] = {}

    def take_domain(self, name: str, column: Any) -> None:
        """A domain is defined as a column is."""
        kind, constraints = self._resolved(column)
        self._domains[_type_name(name)] = kind, constraints[-_MAX_DOMAIN_CONSTRAINTS:]

    def _resolved(self, column: Any) -> tuple[Any, list[Any]]:
        kind, own = column.args.get("kind"), column.args.get("constraints") or []
        is_named = kind is not None and bool(self._domains)
        kind, shared = self._domains.get(_type_name(self._written(kind)), (kind, [])) if is_named else (kind, [])
        return kind, [*shared, *own]

    def _written(self, kind: Any) -> str:
        return str(kind.sql(self._dialect if kind.is_type("user-defined") else None))

    def take(self, statement: Any) -> bool:
        """False for a statement that has no equivalent at all."""
        kind, subject = str(statement.args.get("kind")).upper(), statement.this
        if isinstance(statement, exp.Create) and kind == "TABLE":
            return self._create(statement, subject if isinstance(subject, exp.Schema) else exp.Schema(this=subject))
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
        options = getattr(statement.args.get("properties"), "expressions", [])
        if self._find(schema.this):
            self.omissions.append(f"{name} is created twice, and the first definition stands.")
            return True
        if any(isinstance(each, exp.PartitionedOfProperty) for each in options):
            self.omissions.append(f"{name} is a partition, whose rows belong to another table.")
            return True
        if len(self.tables) >= MAX_ENTITIES:
            raise TooLargeError(f"{self._file} has more than {MAX_ENTITIES:,} tables, which is the most for a model.")
        table = Table(file=self._file, sheet=name, headers=[], declaration=Declaration())
        parents = [parent for each in options if isinstance(each, exp.InheritsProperty) for parent in each.expressions]
        for parent in parents:
            self._copy(table, parent)
        for part in [*schema.expressions, *options]:
            if not isinstance(part, (*_STORAGE_OPTIONS, exp.InheritsProperty)):
                self._add(table, part)
        if isinstance(statement.expression, exp.Query) and not self._select(table, statement.expression):
            return False
        if not table.headers and not isinstance(statement.this, exp.Schema):
            return False
        self.tables[name.lower()] = table
        return True

    def _copy(self, table: Table, source: Any, only: str | None = None, name: str | None = None) -> bool:
        """Gives `table` the columns of another, or `only` one of them under a new `name`. Keys are not copied."""
        other = self._find(source)
        if other is None or other.declaration is None:
            self.omissions.append(f"{table.sheet} takes columns from {source.name}, which this file does not define.")
            return False
        pairs = zip(other.headers, other.declaration.columns, strict=True)
        found = [pair for pair in pairs if only in (None, pair[0].lower())]
        for header, column in found:
            _place(table, name or header, deepcopy(column))
        return bool(found)

    def _select(self, table: Table, query: Any) -> bool:
        """The columns of `CREATE TABLE AS`. False if they are not all known."""
        sources = {each.alias_or_name.lower(): each for each in query.find_all(exp.Table)}
        check_width(table.title, max(len(query.selects), len(sources)))
        for each in query.selects:
            value = each.unalias()
            owner = value.table.lower() if isinstance(value, exp.Column) else ""
            within = [source for alias, source in sources.items() if owner in ("", alias)]
            if each.is_star:
                if not all(self._copy(table, source) for source in within):
                    return False
            elif not isinstance(value, exp.Column) or not any(
                self._copy(table, source, value.name.lower(), each.alias_or_name) for source in within
            ):
                _place(table, each.alias or each.sql(), DeclaredColumn())
        self.omissions.append(f"The query that fills {table.sheet} is not run.")
        return True

    def _add(self, table: Table, part: Any) -> None:
        if isinstance(part, exp.Constraint):
            for each in part.expressions:
                self._add(table, each)
        elif isinstance(part, exp.LikeProperty) and not self._find(part.this) and attribute_keys(part.this.name):
            # SQLite allows a column to be called `like`.
            _place(table, "like", DeclaredColumn(attribute_keys(part.this.name)))
        elif isinstance(part, exp.LikeProperty):
            self._copy(table, part.this)
        elif isinstance(part, exp.ColumnDef | exp.Identifier | exp.Column | exp.Literal):
            self._column(table, part)
        elif not self._constrain(table, part, ()):
            self._omit(str(table.sheet), part)

    def _column(self, table: Table, node: Any) -> None:
        # The parser takes a name such as `current_date` for what it means elsewhere.
        name = node.name or node.this.sql().lower()
        title, column, (kind, constraints) = f"{table.sheet}.{name}", DeclaredColumn(), self._resolved(node)
        if kind is not None:
            sql = self._written(kind)
            own = self._enums.get(_type_name(sql), ())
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
        _place(table, name, column)
        for constraint in constraints:
            part = constraint.args.get("kind") or constraint
            if isinstance(part, exp.NotNullColumnConstraint):
                column.required = not part.args.get("allow_null")
            elif isinstance(part, exp.DefaultColumnConstraint) and part.this:
                column.default = None if "nextval" in part.sql().lower() else part.this.unnest().sql()
                if isinstance(part.this, exp.Cast):
                    column.default = part.this.this.sql()
            elif isinstance(part, exp.CommentColumnConstraint):
                column.keys["description"] = part.name
            elif isinstance(part, exp.GeneratedAsIdentityColumnConstraint) and not part.expression:
                continue
            elif not isinstance(part, _NEEDLESS) and not self._constrain(table, part, (name,)):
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
        sql = part.this if isinstance(part, Unread) else part.sql(self._dialect) or part.sql()
        self.omissions.append(f"In {title}, this is not carried over: {sql[:200]}")
