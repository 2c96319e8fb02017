"""Finds all that an online migration makes its values and records from, so that a write to it is followed."""

from collections import defaultdict
from dataclasses import dataclass, field

from dynmodel.schema.conversions import Shape
from dynmodel.schema.document import Attribute, Entity
from dynmodel.schema.formulas.checking import check_formula
from dynmodel.schema.formulas.tree import Read, givens, members_read, reads_one_record
from dynmodel.schema.hosts import HOST_MARK, is_host
from dynmodel.schema.scope import KEY_UID, Member
from dynmodel.storage.catalogue import SOURCE, TARGET, Column
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.creating.entity_fills import FillPlan, plan_fills
from dynmodel.storage.migration.fills import Fill
from dynmodel.storage.migration.planning import AttributeMigration, TableMigration


class NeedsLockError(Exception):
    """A value is made from something whose changes cannot be followed."""


@dataclass(frozen=True)
class Hop:
    """What is made from a row of the table `near` depends on the rows of `far` that `column` links it with."""

    near: str
    far: str
    column: str
    #: Whether the column is in `far`.
    is_reverse: bool = False


@dataclass
class OnlineScope:
    #: Those whose tables are replaced, by the entity's uid. The rest of the migration runs in the switch.
    steps: dict[str, TableMigration]
    #: Those of the new entities that get records.
    receivers: dict[str, TableMigration]
    #: The tables whose rows are converted, or make records.
    sources: set[str] = field(default_factory=set)
    #: Every table that they read, with the columns of it that other rows' values may be made from.
    reads: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    hops: set[Hop] = field(default_factory=set)
    #: The most hops that lie between a row and one that it depends on.
    depth: int = 1
    #: Tables in which any row may look up any record, by its id or by the text in these columns.
    directories: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def linking_columns(self, table: str) -> list[str]:
        return sorted({hop.column for hop in self.hops if table == (hop.far if hop.is_reverse else hop.near)})


class Tracer:
    """Enters in the scope all that `Cells` reads for it. Raises NeedsLockError."""

    def __init__(self, scope: OnlineScope, cells: Cells) -> None:
        self._scope, self._cells, self._migration, self._state = scope, cells, cells.migration, cells.migration.state

    def trace(self) -> None:
        for step in self._scope.steps.values():
            self._trace_step(step)
        for plan in plan_fills(self._migration, self._cells.fills):
            self._trace_entity_fill(plan)
        for step in self._scope.receivers.values():
            assert step.entity is not None
            self._check_defaults(step.entity)

    def _trace_step(self, step: TableMigration) -> None:
        entity, table = step.entity, step.after.name
        assert entity is not None
        self._source(table)
        self._own_links(table, step.dropped_storage)
        for change in step.attributes:
            if change.needs_row_check and change.before:
                self._own_links(table, change.before.storage())
            if change.fresh:
                self._trace_values(entity, change)
            elif change.before and not change.before.column.foreign_key and is_host(change.rules.attribute.to):
                # A host deletes without the writers' lock, so only a foreign key that is checked at once is sure.
                raise NeedsLockError

    def _trace_values(self, entity: Entity, change: AttributeMigration) -> None:
        cells, attribute = self._cells, change.rules.attribute
        for column in change.before.generations if change.before else ():
            self._convert(column.shape, attribute, is_sure_link=column.foreign_key)
            if column.foreign_key and attribute.to:
                self._follow_links(self._state.catalogue.tables[entity.uid].name, column)
        if not cells.fill_problem(entity, change) and (fill := cells.fill_of(entity, change)):
            self._trace_fill(fill, attribute)
        if change.computed_after is not None:
            self._trace_fill(cells.fills.of_dropped_formula(entity, attribute), attribute)

    def _trace_entity_fill(self, plan: FillPlan) -> None:
        if plan.source is None or plan.problems:
            raise NeedsLockError
        self._source(plan.source.table)
        if plan.where:
            self._follow(plan.where)
        for attribute in plan.entity.all_attributes:
            if fill := plan.values.get(attribute.uid):
                self._trace_fill(fill, attribute)

    def _check_defaults(self, entity: Entity) -> None:
        for each in entity.all_attributes:
            if text := each.on_save or each.default_formula:
                key = "on_save" if each.on_save else "default_formula"
                tree = check_formula(self._migration.layout.scope, entity, text, each, key=key).tree
                links_entity = each.to and not is_host(each.to)
                if givens(tree, "next_number") or links_entity or not reads_one_record(tree):
                    raise NeedsLockError

    def _trace_fill(self, fill: Fill, attribute: Attribute) -> None:
        self._follow(fill)
        tree, target = fill.program.tree, self._migration.layout.shape(attribute)
        id_of = tree.member.owner.uid if isinstance(tree, Read) and tree.member.attribute.uid == KEY_UID else None
        if fill.leads_to:
            # A record that is made anew gets a new id, so only the row that it is made from may link to it.
            # One that an earlier publish made may be deleted meanwhile, and no link leads from it to that row.
            if not (id_of and reads_one_record(tree) and target.target in self._scope.receivers):
                raise NeedsLockError
        elif id_of and id_of == target.target and not fill.stored_in:
            self._linked(target)
        else:
            self._convert(fill.shape, attribute, is_sure_link=not fill.stored_in)

    def _convert(self, source: Shape, attribute: Attribute, *, is_sure_link: bool) -> None:
        """`is_sure_link` says that a link of that shape cannot lead to a deleted record."""
        target = self._migration.layout.shape(attribute)
        if target.is_link and source.is_link and source.target == target.target and is_sure_link:
            self._linked(target)
            return
        # Whether such a text finds a new record would depend on the other rows.
        receiver = self._scope.receivers.get(str(target.target))
        if receiver and receiver.entity and (receiver.entity.fill or not attribute.create_missing):
            raise NeedsLockError
        self._look_up(source)
        self._look_up(target)

    def _source(self, table: str) -> None:
        self._scope.sources.add(table)
        self._read(table)

    def _read(self, table: str, *columns: str) -> None:
        self._scope.reads[table].update(columns)

    def _hop(self, hop: Hop) -> None:
        self._scope.hops.add(hop)
        self._read(hop.near, *[hop.column] * (not hop.is_reverse))
        self._read(hop.far, *[hop.column] * hop.is_reverse)

    def _own_links(self, table: str, storage: list[Column]) -> None:
        for links in storage:
            if links.is_table:
                self._hop(Hop(table, links.name, SOURCE, is_reverse=True))
                self._read(links.name, TARGET)

    def _follow_links(self, table: str, column: Column) -> None:
        """Mirrors are read one after the other, so a link may be seen before its target, and be dropped until then."""
        if (target := self._linked(column.shape)) is None:
            return
        if column.is_table:
            self._own_links(table, [column])
            self._hop(Hop(column.name, target, TARGET))
            self._scope.depth = max(self._scope.depth, 2)
        else:
            self._hop(Hop(table, target, column.name))

    def _follow(self, fill: Fill) -> None:
        # A record's number depends on all the records before it.
        if givens(fill.program.tree, "next_number"):
            raise NeedsLockError
        members = list(members_read(fill.program.tree))
        for member in members:
            self._follow_member(member, fill.program.layout)
        self._scope.depth = max(self._scope.depth, 2 * sum(bool(each.leads_to) for each in members))
        if fill.stored_in:
            table, _, stored = fill.stored_in
            self._read(table, stored.column.name)

    def _follow_member(self, member: Member, layout: Layout) -> None:
        if member.attribute.uid == KEY_UID:
            return
        if is_host(member.owner.name):
            raise NeedsLockError
        owner, column, to = layout.catalogue.tables[member.owner.uid].name, layout.column(member), member.attribute.to
        if to is None or (is_host(to) and not member.is_list):
            self._read(owner, column)
            return
        if is_host(to):
            raise NeedsLockError
        target = layout.table(to)[0]
        near, far = (target, owner) if member.is_reverse else (owner, target)
        if member.attribute.type == "many":
            first, second = (TARGET, SOURCE) if member.is_reverse else (SOURCE, TARGET)
            self._hop(Hop(near, column, first, is_reverse=True))
            self._hop(Hop(column, far, second))
        else:
            self._hop(Hop(near, far, column, member.is_reverse))

    def _linked(self, shape: Shape) -> str | None:
        """The table that a link leads to, if there is one yet."""
        uid = str(shape.target)
        if uid.startswith(HOST_MARK):
            raise NeedsLockError
        if table := self._state.catalogue.tables.get(uid):
            self._read(table.name)
        return table.name if table else None

    def _look_up(self, shape: Shape) -> None:
        if not shape.is_link or (table := self._linked(shape)) is None:
            return
        uid, columns = str(shape.target), self._scope.directories[table]
        live, stored = self._state.class_with(uid), self._state.catalogue.tables[uid].attributes
        for layout in (self._state.layout, self._migration.layout):
            entity = layout.entity_with(uid)
            if display := entity and entity.display_attribute:
                if live and any(each.attribute.uid == display.uid for each in live.formulas):
                    raise NeedsLockError
                if display.uid in stored:
                    columns.add(stored[display.uid].column.name)
