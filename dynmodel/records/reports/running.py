from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.access import Access
from dynmodel.records.querying.summaries import summarise
from dynmodel.records.querying.where import narrow
from dynmodel.records.reports.conditions import equals
from dynmodel.records.reports.dimensions import Dimension, Key, dimensions_of
from dynmodel.records.reports.measures import Measure
from dynmodel.records.reports.wording import language
from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.queries import Asker, check_where
from dynmodel.schema.formulas.summaries import check_by, check_value
from dynmodel.schema.formulas.syntax import FormulaError, parse
from dynmodel.schema.formulas.tree import Node
from dynmodel.schema.reports import Report
from dynmodel.schema.scope import Scope
from dynmodel.storage.classes.entity_class import EntityClass


class Row(NamedTuple):
    #: One for each dimension.
    keys: tuple[Key, ...]
    #: One for each measure.
    values: tuple[Any, ...]


@dataclass(frozen=True)
class ReportResult:
    report: Report
    entity_class: EntityClass
    dimensions: list[Dimension]
    measures: list[Measure]
    #: With no dimension there is exactly one.
    rows: list[Row]
    #: Whether the rows are to be shown in the order that they have.
    is_ranked: bool = False

    def conditions(self, keys: Sequence[Key], measure: Measure) -> list[str] | None:
        """The formulas that hold for just the records behind a figure. None if its key is too long for a formula."""
        found = [
            equals(column, value)
            for dimension, key in zip(self.dimensions, keys, strict=True)
            for column, value in zip(dimension.columns, key, strict=True)
        ]
        if None in found:
            return None
        formulas = [each for each in (self.report.where, *found, *measure.conditions) if each]
        try:
            for each in formulas:
                parse(each)
        except FormulaError:
            return None
        return formulas

    def in_order(self) -> list[Row]:
        """As a table lists them: by each dimension in turn."""
        places = []
        for at, dimension in enumerate(self.dimensions):
            dimension.load(keys := {row.keys[at] for row in self.rows})
            places.append({key: place for place, key in enumerate(sorted(keys, key=dimension.order))})
        return sorted(self.rows, key=lambda row: [each[key] for each, key in zip(places, row.keys, strict=True)])


def checked_formulas(scope: Scope, entity: Entity, report: Report, asker: Asker | None = None) -> list[Node]:
    """Raises FormulaError, or PermissionDeniedError if one names what is hidden from `asker`."""
    return [
        *([check_where(scope, entity, report.where, asker).tree] if report.where else []),
        *(check_by(scope, entity, text, asker).tree for text in report.by),
        *(check_value(scope, entity, text, asker).tree for text in report.values),
    ]


def is_offered(access: Access, report: Report) -> bool:
    """Whether the user may view its entity, and all that its formulas name. It reads no record."""
    entity = access.state.entity_class(report.of).entity
    if not access.may("view", entity):
        return False
    try:
        checked_formulas(access.state.layout.scope, entity, report, access)
    except (PermissionDeniedError, FormulaError):
        return False
    return True


def run_report(access: Access, report: Report) -> ReportResult:
    """Over the records that the user may view. Raises PermissionDeniedError, or as `summarise` does."""
    entity_class = access.state.entity_class(report.of)
    access.require("view", entity_class.entity)
    records = narrow(access.rows(entity_class), entity_class, access, report.where)
    summary = summarise(records, entity_class, access, by=report.by, value=report.values)
    dimensions = list(dimensions_of(access, entity_class.entity, summary.by))
    fallback = report.label_in(language()) if len(summary.values) == 1 else None
    measures = [Measure(access, entity_class.entity, each, fallback) for each in summary.values]

    def keys(results: Sequence[Any]) -> tuple[Key, ...]:
        rest = iter(results)
        return tuple(tuple(islice(rest, len(each.columns))) for each in dimensions)

    rows = [Row(keys(group.by), group.values) for group in summary.groups]
    return ReportResult(report, entity_class, dimensions, measures, rows)
