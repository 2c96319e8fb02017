"""A question about the records of one entity, as a value: it is checked and reworded here, with no database."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from dynmodel.errors import PermissionDeniedError
from dynmodel.schema.document import Document, Entity, named
from dynmodel.schema.formulas.queries import Asker, check_where, where_without_aliases
from dynmodel.schema.formulas.spelling import spell
from dynmodel.schema.formulas.summaries import MAX_BY, MAX_VALUES, check_by, check_value, value_without_aliases
from dynmodel.schema.formulas.syntax import FormulaError, parse, spell_name
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.parts import Part, Text
from dynmodel.schema.renames import by_uid, strict_old_names
from dynmodel.schema.reports import Chart
from dynmodel.schema.scope import Scope
from dynmodel.schema.views import OptionalText

DEFAULT_ROWS, MAX_ROWS = 100, 200
MAX_COLUMNS, MAX_ORDERING = 20, 5


class Term(NamedTuple):
    formula: str
    descending: bool


class RecordQuery(Part):
    """A list of records with `columns`, or a summary with `by` and `values` as in a report."""

    of: Text
    where: OptionalText = None
    columns: tuple[Text, ...] = ()
    by: tuple[Text, ...] = ()
    values: tuple[Text, ...] = ()
    #: Formulas. A `-` before one sorts downwards.
    ordering: tuple[Text, ...] = ()
    limit: Annotated[int, Field(ge=1)] | None = None
    chart: Chart | None = None

    @property
    def is_summary(self) -> bool:
        return bool(self.by or self.values)

    @property
    def figures(self) -> tuple[str, ...]:
        """A summary with no `values` counts."""
        return self.values or ("count()",)

    @property
    def max_rows(self) -> int:
        return min(self.limit or DEFAULT_ROWS, MAX_ROWS)

    @property
    def terms(self) -> list[Term]:
        return [Term(each.removeprefix("-").strip(), each.startswith("-")) for each in map(str.strip, self.ordering)]

    def with_attributes(self, entity: Entity, names: Iterable[str]) -> Self:
        """As its `columns`."""
        opaque = {each.name for each in entity.all_attributes if each.definition.is_opaque}
        return self.replace(columns=[name if name in opaque else spell_name(name) for name in names][:MAX_COLUMNS])

    def position_of(self, formula: str) -> int | None:
        """Among a summary's `by` and then its figures, however the formula is spaced. Raises FormulaError."""
        spellings = [spell(parse(each)) for each in (*self.by, *self.figures)]
        return spellings.index(wanted) if (wanted := spell(parse(formula))) in spellings else None

    def problems(self, scope: Scope, asker: Asker | None = None) -> list[str]:
        """Why it cannot run. They are worked out from the document alone, so none can hold a record's value.

        Raises PermissionDeniedError if it selects, groups or sorts by what is hidden from `asker`.
        """
        if (entity := named(scope.document.entities, self.of)) is None:
            choices = suggest(self.of, [each.name for each in scope.document.entities])
            return [f"There is no entity named {quote(self.of)}.{choices}"]
        if asker and not asker.may_browse(entity.name):
            raise PermissionDeniedError(f"You may not view records of {entity.name}.")
        if self.is_summary and self.columns:
            return ["Give `columns` for a list of records, or `by` and `values` for a summary, and not both."]
        limits = {"columns": MAX_COLUMNS, "by": MAX_BY, "values": MAX_VALUES, "ordering": MAX_ORDERING}
        if long := [key for key, limit in limits.items() if len(getattr(self, key)) > limit]:
            return [f"`{key}` may have {limits[key]} formulas at most." for key in long]
        checks: list[tuple[str, str, Callable[..., object]]] = [
            *(("where", each, check_where) for each in filter(None, [self.where])),
            *(("columns", each, _check_column) for each in self.columns),
            *(("by", each, check_by) for each in self.by),
            *(("values", each, check_value) for each in self.values),
            *(("ordering", each.formula, check_by) for each in self.terms if not self.is_summary),
        ]
        found = []
        for key, text, check in checks:
            try:
                check(scope, entity, text, asker)
            except FormulaError as error:
                found.append(f"{quote(text)} in `{key}` is not valid. {error}")
        return found or [
            f"A summary is sorted by one of its `by` or `values`, and {quote(each.formula)} is none of them."
            for each in self.terms
            if self.is_summary and not self._has_formula(each.formula)
        ]

    def _has_formula(self, text: str) -> bool:
        with suppress(FormulaError):
            return self.position_of(text) is not None
        return False

    def reworded(self, before: Document, after: Document) -> Self | None:
        """In the names of `after`, by uid. None if that lacks something that it uses. It must be valid in `before`."""
        entity = next((new for old, new in by_uid(before.entities, after.entities) if old.name == self.of), None)
        if entity is None:
            return None
        scope, moved = Scope(after, strict_old_names(before, after)), self.replace(of=entity.name)
        # Rewording alone passes over a name that it does not know.
        if moved.problems(scope):
            return None

        def formula(text: str) -> str:
            return _attribute_name(scope, entity, text) or where_without_aliases(scope, entity, text)

        by = tuple(where_without_aliases(scope, entity, each) for each in self.by)
        values = tuple(value_without_aliases(scope, entity, each) for each in self.figures if self.is_summary)

        def sorted_by(text: str) -> str:
            return formula(text) if (at := self.position_of(text) if values else None) is None else (*by, *values)[at]

        return moved.replace(
            where=self.where and where_without_aliases(scope, entity, self.where),
            columns=tuple(map(formula, self.columns)),
            by=by,
            values=values,
            ordering=tuple("-" * each.descending + sorted_by(each.formula) for each in self.terms),
        )


def _attribute_name(scope: Scope, entity: Entity, text: str) -> str | None:
    """Of the attribute that the text is just the name of, if it is one that no formula can give."""
    name = scope.aliases.members.get((entity.name, text), text)
    attribute = next((each for each in entity.all_attributes if each.name == name), None)
    return name if attribute and attribute.definition.is_opaque else None


def _check_column(scope: Scope, entity: Entity, text: str, asker: Asker | None) -> None:
    """Whoever asks, since a column that is hidden from them is only left out."""
    if not _attribute_name(scope, entity, text):
        check_by(scope, entity, text)
