"""Tells where a fill's `first` has several records to choose from, since the values of the others do not move."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from django.db import models

from dynmodel.review.samples import MAX_SAMPLES
from dynmodel.schema import Finding, Severity
from dynmodel.schema.formulas.tree import BOOLEAN, FIRST, NUMBER, Call, Constant, Rollup, walk
from dynmodel.schema.names import counted
from dynmodel.storage.formulas import Program
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.physical import stored_rows

_ONE = Constant(NUMBER, Decimal(1))


def check_first_values(migration: Migration, cells: Cells) -> Iterator[Finding]:
    changes = ((step.entity, change) for step in migration.tables.values() for change in step.attributes)
    for entity, change in changes:
        if not entity or cells.fill_problem(entity, change) or not (fill := cells.fill_of(entity, change)):
            continue
        # One inside another rollup reads a row that only that rollup has.
        nested = {
            id(node)
            for outer in walk(fill.program.tree)
            if isinstance(outer, Rollup)
            for node in walk(outer)
            if node is not outer
        }
        counts = [
            replace(node, type=NUMBER, function="count", value=_ONE)
            for node in walk(fill.program.tree)
            if isinstance(node, Rollup) and node.function == FIRST and id(node) not in nested
        ]
        for count in counts[:1]:
            has_several = Program(Call(BOOLEAN, ">", (count, _ONE)), fill.program.layout).value(models.BooleanField())
            rows = stored_rows(fill.table, ()).alias(several=has_several).filter(several=True).order_by("id")
            if total := rows.count():
                attribute = change.rules.attribute
                message = (
                    f"The fill of {entity.name}.{attribute.name} finds several {count.hops[-1].leads_to} records for "
                    f"{counted(total, 'record')}, and takes the value of the oldest. A `where` can choose another."
                )
                details = {
                    "severity": Severity.CONFIRM,
                    "rows": total,
                    "samples": tuple(rows.values("id")[:MAX_SAMPLES]),
                }
                yield Finding.about([entity, attribute], "FILL_TAKES_FIRST", message, "fill", **details)
