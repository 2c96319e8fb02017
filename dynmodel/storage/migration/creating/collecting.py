"""Works out the records that a migration creates, from the rows as they are before it. It writes to no table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dynmodel.schema.conversions import Shape, convert
from dynmodel.schema.document import Attribute
from dynmodel.schema.values import ValueRules
from dynmodel.storage.formulas.numbering import numbered_formula
from dynmodel.storage.migration.cells import Cell, Cells, Outcome, stored_default
from dynmodel.storage.migration.creating.entity_fills import FillPlan, plan_fills
from dynmodel.storage.migration.creating.pending import Receiver
from dynmodel.storage.migration.creating.provenance import digests
from dynmodel.storage.migration.creating.returning import Returning, Sorted
from dynmodel.storage.migration.fills import Fill
from dynmodel.storage.migration.numbered_fills import NumberedFill
from dynmodel.storage.migration.planning import AttributeMigration, Migration
from dynmodel.storage.migration.progress import report

_KEPT_SAMPLES = 5


@dataclass
class Remarks:
    """How many cells of one attribute there are of some kind, and the first of them."""

    rows: int = 0
    samples: list[Cell] = field(default_factory=list)

    def add(self, cell: Cell) -> None:
        self.rows += 1
        if len(self.samples) < _KEPT_SAMPLES:
            self.samples.append(cell)


class Collector:
    """Leaves the records in `cells.pending`. Computed defaults come later, since they read the future rows."""

    def __init__(self, migration: Migration, cells: Cells) -> None:
        self._migration, self._cells, self._pending = migration, cells, cells.pending
        self.plans = plan_fills(migration, cells.fills)
        #: By attribute uid: the results that are cut or left out, and the edits that the record's own edit outweighs.
        self.misfits: dict[str, Remarks] = defaultdict(Remarks)
        self.conflicts: dict[str, Remarks] = defaultdict(Remarks)
        self._numbered: dict[str, NumberedFill] = {}

    def run(self) -> None:
        plans = [each for each in self.plans if not each.returns or each.moved or each.moves_links]
        # Links come second, since they may lead to the records of any fill.
        for plan in plans:
            self._make_records(plan)
        self._cells.names.is_collecting = True
        for plan in plans:
            self._link_records(plan)
        for entity, change in self._migration.creating_links():
            for _ in self._cells.read(entity, change):
                pass
        self._cells.names.is_collecting = False
        for receiver in self._pending.changed().values():
            self._cells.names.name_created_records(receiver)
            self._give_defaults(receiver)

    def give(self, receiver: Receiver, attribute: Attribute, fill: Fill, keys: Mapping[int, int]) -> list[Cell]:
        """Gives the fill's results to records. `keys` has each one's id under its row in the fill's table, in order."""
        runs = self._numbered_fill(receiver, attribute, fill) or fill
        cells = self._cells.filled(runs, attribute, list(keys)) if keys else []
        for cell in cells:
            cell.id = keys[cell.id]
            if cell.outcome not in (Outcome.SAME, Outcome.FILLED):
                self.misfits[attribute.uid].add(cell)
        self._pending.put(receiver, attribute.uid, ((cell.id, cell.value) for cell in cells))
        return cells

    def due_a_default(self, receiver: Receiver, attribute: Attribute, keys: Sequence[int]) -> list[int]:
        """Those of the new records that are empty. An optional value that the fill gave as empty stays so."""
        is_given = not attribute.required and any(attribute.uid in plan.values for plan in self.plans)
        last_given = receiver.base + receiver.filled if is_given else 0
        values = self._pending.get(receiver, attribute.uid, keys)
        return [key for key in keys if key > last_given and key not in values]

    def _numbered_fill(self, receiver: Receiver, attribute: Attribute, fill: Fill) -> NumberedFill | None:
        if (formula := numbered_formula(fill.program)) is None:
            return None
        if (name := f"{attribute.uid}/{fill.table}") not in self._numbered:
            stored, rules = receiver.table.attributes[attribute.uid], self._rules(attribute)
            # A default runs on a copy of the future table, whose other records hold numbers already.
            change = AttributeMigration(rules=rules, before=stored if fill.reads_future else None, after=stored)
            self._numbered[name] = numbered = NumberedFill(fill.table, formula, fill.shape, change)
            numbered.counters = receiver.counters.setdefault(attribute.uid, numbered.counters)
        return self._numbered[name]

    def _make_records(self, plan: FillPlan) -> None:
        receiver = self._pending.receiver(plan.entity.uid)
        report("checking", plan.entity.name)
        for rows, results, found in self._sorted(plan):
            keys = {row: receiver.take_key() for row in found.new}
            sources: list[tuple[int, str, dict[str, str]]] = [
                (key, rows[row], digests(results[row]) | plan.reading) for row, key in keys.items()
            ]
            for row, (made, uids) in found.refreshed.items():
                given = {uid: digest for uid, digest in made.given.items() if uid not in uids}
                sources.append((made.record_id, rows[row], given | digests({uid: results[row][uid] for uid in uids})))
            self._pending.note_sources(receiver, sources)
            receiver.refreshed += len(found.refreshed)
            for key, uid, row, value in found.conflicts:
                self.conflicts[uid].add(Cell(key, results[row][uid], plan.values[uid].shape, value))
            self._give_values(plan, keys, found, links=False)
        receiver.filled = receiver.count
        if plan.returns and not plan.problems:
            for orphans in Returning(plan, self._migration).orphans():
                self._pending.withdraw(receiver, orphans)

    def _link_records(self, plan: FillPlan) -> None:
        if not any(each.to and each.uid in plan.values for each in plan.entity.all_attributes):
            return
        for rows, _, found in self._sorted(plan, with_results=plan.returns):
            # A review takes no lock, so a row may have come since the first pass.
            keys = {row: key for row in found.new if (key := self._pending.made_from(plan.entity.uid, rows[row]))}
            self._give_values(plan, keys, found, links=True)

    def _sorted(self, plan: FillPlan, *, with_results: bool = True) -> Iterator[tuple[dict[int, str], Any, Sorted]]:
        for rows in plan.batches():
            results = plan.results(list(rows)) if with_results else {}
            found = Returning(plan, self._migration).sort(rows, results) if plan.returns else Sorted(list(rows))
            yield rows, results, found

    def _give_values(self, plan: FillPlan, new: Mapping[int, int], found: Sorted, *, links: bool) -> None:
        receiver = self._pending.receiver(plan.entity.uid)
        for attribute in receiver.attributes:
            if attribute.uid in plan.values and bool(attribute.to) == links:
                old = {row: made.record_id for row, (made, uids) in found.refreshed.items() if attribute.uid in uids}
                cells = self.give(receiver, attribute, plan.values[attribute.uid], dict(sorted({**new, **old}.items())))
                if attribute == plan.entity.display_attribute and not links:
                    self._add_names(receiver, attribute, cells)

    def _add_names(self, receiver: Receiver, attribute: Attribute, cells: Sequence[Cell]) -> None:
        shape = receiver.table.attributes[attribute.uid].column.shape
        texts = ((cell.id, convert(cell.value, shape, Shape(type="text"))[0]) for cell in cells)
        self._cells.names.add(receiver, [(key, text) for key, text in texts if text])

    def _give_defaults(self, receiver: Receiver) -> None:
        for attribute in receiver.attributes:
            default = stored_default(attribute, receiver.table.attributes[attribute.uid].column.shape)
            for keys in receiver.batches() if default is not None else ():
                due = self.due_a_default(receiver, attribute, keys)
                self._pending.put(receiver, attribute.uid, ((key, default) for key in due))

    def _rules(self, attribute: Attribute) -> ValueRules:
        return ValueRules.of(attribute, self._migration.layout.scope.document)
