"""Works out what a document needs of the tables. It changes nothing: review reads the result, and `ddl` runs it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from dynmodel.schema.conversions import Shape
from dynmodel.schema.document import Attribute, Document, Entity
from dynmodel.schema.names import first_free, snake_case
from dynmodel.schema.notation.formats import ColumnNotation
from dynmodel.schema.scope import Scope
from dynmodel.schema.values import ValueRules
from dynmodel.storage.catalogue import TABLE_PREFIX, Catalogue, Column, Original, Slot, StoredAttribute, Table
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.database import Database
from dynmodel.storage.migration.notations import choose_notation, stated_notation
from dynmodel.storage.migration.uniques import UniqueIndex
from dynmodel.storage.state import ModelState

#: Leaves room for a suffix within PostgreSQL's 63 bytes.
_MAX_STEM = 44
_RESERVED_COLUMNS = ("id", "oid", "rowid", "tableoid", "xmin", "xmax", "cmin", "cmax", "ctid")
#: A row of so many columns fits in a page of PostgreSQL whatever it holds, since long values are stored elsewhere.
ALWAYS_FITTING_COLUMNS = 250

Namer = Callable[[str, str], str]


@dataclass(frozen=True, kw_only=True)
class AttributeMigration:
    """An attribute that appears or changes in a table that may have rows."""

    rules: ValueRules
    before: StoredAttribute | None
    after: StoredAttribute
    #: The column or link table that takes its values, if any are written.
    fresh: Column | None = None
    #: In a restore: the generation that was live in that version.
    generation: int | None = None
    #: Set if it stops being a formula. Records after this id keep the formula's result.
    computed_after: int | None = None
    #: Empty records after this id get the fill, and then the default if `takes_default`.
    fills_after: int | None = None
    takes_default: bool = False
    #: How texts are read. If that is open, the formats that the texts fit equally well.
    notation: ColumnNotation = field(default_factory=ColumnNotation)
    open_ways: tuple[str, ...] = ()

    @property
    def sets_aside(self) -> bool:
        return self.before is not None and self.fresh is not None

    @property
    def needs_row_check(self) -> bool:
        new = self.after.column
        if self.fresh or self.before is None:
            return bool(self.fresh) or new.required
        old = self.before.column
        stricter = new.required > old.required or new.unique > old.unique or new.index > old.index
        return stricter or any(bound not in (None, was) for bound, was in zip(new.bounds, old.bounds, strict=True))


@dataclass(frozen=True)
class TableMigration:
    #: None when the table retires.
    entity: Entity | None
    before: Table | None
    after: Table
    attributes: tuple[AttributeMigration, ...] = ()
    uniques: tuple[UniqueIndex, ...] = ()

    @cached_property
    def added_columns(self) -> list[Column]:
        """Those that an existing table gets."""
        known = {column.name for column in (self.before or self.after).columns()}
        return [column for column in self.after.columns() if column.name not in known]

    @cached_property
    def dropped_storage(self) -> list[Column]:
        """The columns and link tables whose values move to the table of originals."""
        kept = {(column.name, column.is_table) for column in self.after.storage()}
        return [each for each in (self.before or self.after).storage() if (each.name, each.is_table) not in kept]

    @property
    def alters_columns(self) -> bool:
        """Whether it does more to an existing table than add plain columns. SQLite then rebuilds the table."""
        if self.before is None:
            return False
        known = {column.name: column for column in self.before.columns()}
        return (
            bool(self.dropped_storage)
            or any(change.sets_aside for change in self.attributes)
            or any(
                column.definition != known.get(column.name, column.loosened()).definition
                for column in self.after.columns()
            )
        )


@dataclass(frozen=True)
class Migration:
    #: What it starts from, and what it leads to.
    state: ModelState
    layout: Layout
    #: Only the tables whose entry changes, by the entity's uid.
    tables: dict[str, TableMigration]
    #: The number of the version that is restored, if any.
    restores: int | None = None

    @property
    def catalogue(self) -> Catalogue:
        return self.layout.catalogue

    @property
    def moves_data(self) -> bool:
        return any(change.fresh for step in self.tables.values() for change in step.attributes)

    def creating_links(self) -> list[tuple[Entity, AttributeMigration]]:
        """The attributes of stored records whose conversion or fill may create missing records."""
        changes = ((step.entity, each) for step in self.tables.values() for each in step.attributes)
        return [
            (entity, each) for entity, each in changes if entity and each.fresh and each.rules.attribute.create_missing
        ]

    @cached_property
    def filled_entities(self) -> list[Entity]:
        """Those that have a fill, and appear or return."""
        steps = (step for step in self.tables.values() if step.before is None or step.before.retired)
        return [step.entity for step in steps if step.entity and step.entity.fill]

    @cached_property
    def creating_attributes(self) -> list[tuple[Entity, Attribute]]:
        """Those of `creating_links`, and those with `create_missing` that an entity's fill gives a value."""
        return [(entity, change.rules.attribute) for entity, change in self.creating_links()] + [
            (entity, each)
            for entity in self.filled_entities
            for each in entity.attributes
            if each.create_missing and entity.fill and each.name in entity.fill.with_
        ]

    @cached_property
    def receiving(self) -> set[str]:
        """The uids of the entities that it may create records of."""
        targets = (self.layout.uid_of(str(each.to)) for _, each in self.creating_attributes)
        return {*(each.uid for each in self.filled_entities), *targets}


def plan_migration(
    state: ModelState,
    document: Document,
    database: Database,
    restores: int | None = None,
    earlier: Mapping[str, AttributeMigration] | None = None,
) -> Migration:
    """`document` must be valid, with all its uids. An attribute whose uid is in `earlier` keeps that plan's format."""
    return _Planner(state, document, database, restores, earlier or {}).plan()


def _namer(taken: Iterable[str]) -> Namer:
    """Hands out readable physical names, each of them once."""
    used = {name.lower() for name in taken}

    def take(stem: str, suffix: str) -> str:
        name = first_free(snake_case(stem)[:_MAX_STEM].rstrip("_") + suffix, used.__contains__)
        used.add(name)
        return name

    return take


class _Slots:
    """Hands out the free slots in an entity's table of originals, and names that table if there is none yet."""

    def __init__(self, table: Table, name_table: Namer) -> None:
        self._table, self._name_table = table, name_table
        self._name = table.originals_table
        self._last = max((each.slot.number for each in table.originals() if each.slot), default=0)

    def take(self, origin: int, repeats: int | None = None) -> Slot:
        self._name = self._name or self._name_table(self._table.name, "_originals")
        self._last += 1
        return Slot(table=self._name, number=self._last, origin=origin, repeats=repeats)

    def for_inline_originals(self, stored: StoredAttribute) -> StoredAttribute:
        originals = tuple(
            each if each.slot else Original(column=each.column, until=each.until, slot=self.take(generation))
            for generation, each in enumerate(stored.originals)
        )
        return stored.model_copy(update={"originals": originals})


class _Planner:
    def __init__(
        self,
        state: ModelState,
        document: Document,
        database: Database,
        restores: int | None,
        earlier: Mapping[str, AttributeMigration],
    ) -> None:
        self.earlier = earlier
        self.state, self.document, self.database, self.restores = state, document, database, restores
        self.name_table = _namer([*database.table_names, *state.catalogue.table_names()])
        codes = {uid: dict(known) for uid, known in state.catalogue.codes.items()}
        for enumeration in document.enumerations:
            known = codes.setdefault(enumeration.uid, {})
            for value in enumeration.values:
                if value.uid not in known:
                    known[value.uid] = first_free(value.name, lambda code: code in known.values())  # noqa: B023
        formulas = {*state.catalogue.formulas, *(each.uid for _, each in document.attributes() if each.formula)}
        # Its tables are added last. Until then it serves for shapes, which need only the codes.
        self.layout = Layout(
            Scope(document), Catalogue(codes=codes, formulas=tuple(sorted(formulas)), purged=state.catalogue.purged)
        )
        self.live_formulas = {(entity.uid, each.uid) for entity, each in state.document.attributes() if each.formula}

    def plan(self) -> Migration:
        steps = {entity.uid: self._live_table(entity) for entity in self.document.entities}
        steps |= {uid: _retire(table) for uid, table in self.state.catalogue.tables.items() if uid not in steps}
        self._enter(steps)
        for entity in self.document.entities:
            uniques = {
                index.name: index for index in (UniqueIndex.of(entity, each, self.layout) for each in entity.unique)
            }
            after = steps[entity.uid].after.model_copy(update={"uniques": tuple(sorted(uniques))})
            steps[entity.uid] = replace(steps[entity.uid], after=after, uniques=tuple(uniques.values()))
        self._enter(steps)
        changed = {uid: step for uid, step in steps.items() if step.after != step.before}
        return Migration(self.state, self.layout, changed, self.restores)

    def _enter(self, steps: dict[str, TableMigration]) -> None:
        tables = {uid: step.after for uid, step in steps.items()}
        self.layout.catalogue = self.layout.catalogue.model_copy(update={"tables": tables})

    def _live_table(self, entity: Entity) -> TableMigration:
        before = self.state.catalogue.tables.get(entity.uid)
        if before and self._is_unchanged(entity, before):
            return TableMigration(entity, before, before)
        table = before or Table(name=self.name_table(TABLE_PREFIX + entity.name, ""), entity=entity.name)
        name_column = _namer([*_RESERVED_COLUMNS, *(column.name for column in table.columns())])
        slots, stored, changes = _Slots(table, self.name_table), {}, []
        for attribute in entity.all_attributes:
            if attribute.formula is not None:
                continue
            old = table.attributes.get(attribute.uid)
            change = self._change(entity, table, attribute, old, name_column, slots)
            stored[attribute.uid] = change.after
            if before and change.after != old:
                changes.append(change)
        for uid, old in table.attributes.items():
            if uid not in stored and not old.retired:
                last_id = self.database.last_given_id(table)
                update = {"retired": True, "column": old.column.loosened(), "last_id": last_id}
                stored[uid] = old.model_copy(update=update)
        after = Table(name=table.name, entity=entity.name, attributes=table.attributes | stored)
        # Inline originals move out once they could be in the way. Until then, outside SQL may go on reading them.
        if any(each.sets_aside for each in changes) or (changes and len(after.columns()) > ALWAYS_FITTING_COLUMNS):
            moved = {uid: slots.for_inline_originals(each) for uid, each in after.attributes.items()}
            after = after.model_copy(update={"attributes": moved})
        return TableMigration(entity, before, after, tuple(changes))

    def _is_unchanged(self, entity: Entity, table: Table) -> bool:
        """Of an attribute's column, only the shape of a link or an enum follows from something outside its entity."""
        live = self.state.class_with(entity.uid)
        if self.restores or live is None or live.entity != entity:
            return False
        outward = (each for each in entity.all_attributes if (each.to or each.enumeration) and not each.formula)
        return all(self.layout.shape(each) == table.attributes[each.uid].column.shape for each in outward)

    def _change(
        self,
        entity: Entity,
        table: Table,
        attribute: Attribute,
        old: StoredAttribute | None,
        name_column: Namer,
        slots: _Slots,
    ) -> AttributeMigration:
        def name_for(shape: Shape) -> str:
            if shape.type == "many":
                return self.name_table(f"{table.name[:28]}_{attribute.name}", "")
            return name_column(attribute.name, "_id" if shape.type == "reference" else "")

        shape = self.layout.shape(attribute)
        column = Column(
            name=old.column.name if old else name_for(shape),
            shape=shape,
            required=attribute.required,
            unique=attribute.unique,
            index=(attribute.index or shape.type == "reference") and not attribute.unique,
            foreign_key=shape.is_link,
            bounds=(attribute.min, attribute.max, attribute.pattern),
        )
        change = AttributeMigration(
            rules=ValueRules.of(attribute, self.document),
            before=old,
            after=StoredAttribute(attribute=attribute.name, column=column),
            computed_after=0 if (entity.uid, attribute.uid) in self.live_formulas else None,
            notation=stated_notation(attribute),
        )
        if old is None:
            writes = change.computed_after == 0 or attribute.default is not None or fill_text(attribute)
            fills_after = 0 if change.computed_after is None or attribute.required else None
            fresh = column.loosened() if writes else None
            return replace(change, fresh=fresh, fills_after=fills_after, takes_default=fills_after == 0)
        change, rewrites = self._treat_values(change, table, old)
        if not rewrites:
            kept = {"originals": old.originals, "restored_from": old.restored_from}
            return replace(change, after=change.after.model_copy(update=kept))
        # A column is rewritten in place. Links are written straight to a new table.
        if column.is_table or old.column.is_table:
            column = column.named(name_for(shape))
        origin = len(old.originals) if change.generation is None else change.generation
        slot = slots.take(origin, _same_conversion(old, shape))
        if chosen := self.earlier.get(attribute.uid):
            change = replace(change, notation=chosen.notation, open_ways=chosen.open_ways)
        elif self.database.is_sound(table):
            notation, open_ways = choose_notation(attribute, table, old.column)
            change = replace(change, notation=notation, open_ways=open_ways)
        original = Original(
            column=old.column.loosened(), until=self.state.number + 1, slot=slot, notation=change.notation
        )
        after = StoredAttribute(
            attribute=attribute.name, column=column, originals=(*old.originals, original), restored_from=self.restores
        )
        return replace(change, after=after, fresh=column.loosened())

    def _treat_values(
        self, change: AttributeMigration, table: Table, old: StoredAttribute
    ) -> tuple[AttributeMigration, bool]:
        """What is to happen to the values that an attribute already has, and whether any of them may change."""
        attribute, shape = change.rules.attribute, change.after.column.shape
        converts = not shape.holds(old.column.shape)
        if not converts and shape.is_link and not old.column.foreign_key:
            converts = self.database.has_dangling_links(table, old.column)
        # A restore leaves a record that was empty on purpose as it was.
        newer = old.last_id if self.restores else 0
        generation, computed_after = None, change.computed_after
        if self.restores:
            generation = sum(original.until <= self.restores for original in old.originals)
            returns = generation < len(old.originals) and old.restored_from != self.restores
            generation = generation if returns else len(old.originals)
        else:
            returns = _makes_room(old, shape)
        if computed_after is not None:
            computed_after = newer if self.database.last_id(table) > newer else None
        must_fill = attribute.required and (converts or returns or not old.column.required)
        fills_after = 0 if must_fill else newer if old.retired and change.computed_after is None else None
        rewrites = converts or returns or computed_after is not None
        if (
            not rewrites
            and fills_after is not None
            and (fill_text(attribute) or (must_fill and attribute.default is not None))
        ):
            rewrites = self.database.has_empty(table, old.column, fills_after)
        planned = replace(
            change,
            generation=generation,
            computed_after=computed_after,
            fills_after=fills_after,
            takes_default=must_fill,
        )
        return planned, rewrites


def fill_text(attribute: Attribute) -> str | None:
    """A computed default is for new records. It fills old ones only where they must not stay empty."""
    return attribute.fill or (attribute.default_formula if attribute.required else None)


def _same_conversion(old: StoredAttribute, shape: Shape) -> int | None:
    """The last generation that was converted between the same two shapes as the present one is about to be."""
    shapes = [column.shape for column in old.generations]
    for generation in reversed(range(len(old.originals))):
        if old.originals[generation].slot and shapes[generation : generation + 2] == [old.column.shape, shape]:
            return generation
    return None


def fill_key(attribute: Attribute) -> str:
    """The key that holds `fill_text`."""
    return "fill" if attribute.fill else "default_formula"


def _makes_room(old: StoredAttribute, shape: Shape) -> bool:
    """Whether a wider shape has room again for values that were set aside."""
    current = old.column.shape
    regained = shape.names_by_code.keys() - current.names_by_code.keys()
    return any(
        (shape.holds(earlier) and not current.holds(earlier))
        or (earlier.family == shape.family and not regained.isdisjoint(earlier.names_by_code))
        for earlier in (original.column.shape for original in old.originals)
    )


def _retire(table: Table) -> TableMigration:
    # Nothing writes to a retired table. Only its foreign keys could still get in the way.
    attributes = {
        uid: stored.model_copy(update={"column": stored.column.loosened()}) if stored.column.foreign_key else stored
        for uid, stored in table.attributes.items()
    }
    return TableMigration(
        None, table, table.model_copy(update={"retired": True, "attributes": attributes, "uniques": ()})
    )
