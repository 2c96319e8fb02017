"""An entity's `fill`, resolved against the model as it is before the publish."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dynmodel.schema.document import Attribute, Entity, Path, named
from dynmodel.schema.formulas.functions import CLOCKS
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import Call, givens, walk
from dynmodel.schema.names import quote, suggest
from dynmodel.storage.formulas import Program
from dynmodel.storage.migration.creating.provenance import digests
from dynmodel.storage.migration.fills import Fill, Fills
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.migration.sources import PairSource, Source


@dataclass
class FillPlan:
    entity: Entity
    #: Whether the entity was retired, and so has the records that it had then.
    returns: bool
    source: Source | None = None
    where: Fill | None = None
    #: By attribute uid.
    values: dict[str, Fill] = field(default_factory=dict)
    #: The uids of those among `values` that read something which this publish retires.
    moved: set[str] = field(default_factory=set)
    #: Whether the `many` that it is filled from retires.
    moves_links: bool = False
    #: Why it cannot run, each with its place in the fill.
    problems: list[tuple[Path, str]] = field(default_factory=list)

    @cached_property
    def reading(self) -> dict[str, str]:
        """Kept with each record's digests, which say nothing about a fill that reads other attributes."""
        fills = (*self.values.values(), *filter(None, [self.where]))
        return digests({"reads": sorted({uid for each in fills for uid in each.uids_read})})

    def selected(self, rows: Mapping[int, str]) -> dict[int, str]:
        """Those of the source's rows, which are in order, for which `where` holds."""
        holds = self.where.values(list(rows)) if self.where and rows else dict.fromkeys(rows, True)
        return {row: key for row, key in rows.items() if holds.get(row)}

    def batches(self) -> Iterator[dict[int, str]]:
        if self.source and not self.problems:
            yield from filter(None, map(self.selected, self.source.batches()))

    def results(self, rows: Sequence[int]) -> dict[int, dict[str, object]]:
        """By row and attribute uid. Left out is what would differ at each run: counters and the clock."""
        columns = {uid: fill.values(rows) for uid, fill in self.values.items() if rows and is_steady(fill)}
        return {row: {uid: column.get(row) for uid, column in columns.items()} for row in rows}


def is_steady(fill: Fill) -> bool:
    tree = fill.program.tree
    has_clock = any(isinstance(node, Call) and node.operation in CLOCKS for node in walk(tree))
    return not has_clock and not givens(tree, "next_number")


def plan_fills(migration: Migration, fills: Fills) -> list[FillPlan]:
    """One for each entity with a fill that appears or returns."""
    plans = [FillPlan(each, each.uid in migration.state.catalogue.tables) for each in migration.filled_entities]
    for plan in plans:
        _resolve(plan, migration, fills)
    return plans


def _resolve(plan: FillPlan, migration: Migration, fills: Fills) -> None:
    entity, fill = plan.entity, plan.entity.fill
    assert fill is not None
    try:
        plan.source = source = fills.source_of(entity)
    except FormulaError as error:
        plan.problems.append((("from",), str(error)))
        return
    for path, text in fill.formulas():
        try:
            if path == ("where",):
                tree = source.check(text, is_condition=True).tree
                plan.where = Fill.of(source.table, Program(tree, source.layout))
            else:
                attribute = _attribute(entity, str(path[-1]))
                plan.values[attribute.uid] = fills.of_source(source, attribute, text)
        except FormulaError as error:
            plan.problems.append((path, str(error)))
    hidden = retiring(migration)
    plan.moves_links = isinstance(source, PairSource) and source.links.uid in hidden
    plan.moved = {uid for uid, each in plan.values.items() if is_steady(each) and hidden & each.uids_read}


def _attribute(entity: Entity, name: str) -> Attribute:
    attribute = named(entity.all_attributes, name)
    if attribute is None:
        choices = suggest(name, [each.name for each in entity.all_attributes])
        raise FormulaError(f"{entity.name} has no attribute named {quote(name)}.{choices}")
    if attribute.formula:
        raise FormulaError(f"{entity.name}.{name} is a formula, which stores nothing.")
    return attribute


def retiring(migration: Migration) -> set[str]:
    """The uids of the attributes whose stored values this publish hides."""
    return {
        uid
        for step in migration.tables.values()
        for uid, stored in (step.before.attributes if step.before and not step.before.retired else {}).items()
        if not stored.retired and (step.after.retired or step.after.attributes[uid].retired)
    }
