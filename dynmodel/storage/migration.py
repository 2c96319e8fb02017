"""Works out what a document needs of the tables. It changes nothing: review reads the result, and `ddl` runs it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dynmodel.schema.conversions import Choice, Shape
from dynmodel.schema.document import Attribute, Document, Entity, EnumValue, named
from dynmodel.schema.names import first_free, snake_case
from dynmodel.schema.values import ValueRules
from dynmodel.storage.catalogue import TABLE_PREFIX, Catalogue, Column, StoredAttribute, Table

#: Leaves room for a suffix within PostgreSQL's 63 bytes.
_MAX_STEM = 44
_RESERVED_COLUMNS = ("id", "oid", "rowid", "tableoid", "xmin", "xmax", "cmin", "cmax", "ctid")


@dataclass(frozen=True)
class AttributeMigration:
    """An attribute that appears or changes in a table that may have rows."""

    rules: ValueRules
    before: StoredAttribute | None
    after: StoredAttribute

    @property
    def converts(self) -> bool:
        """Whether the values move to a fresh column, while the old one keeps the originals."""
        return self.before is not None and len(self.after.originals) > len(self.before.originals)

    @property
    def fills(self) -> bool:
        """Whether empty rows get the default: when the attribute appears, and when it must not be empty."""
        if self.rules.attribute.default is None:
            return False
        if self.before is None:
            return True
        return self.after.column.required and (self.converts or not self.before.column.required)

    @property
    def needs_row_check(self) -> bool:
        new = self.after.column
        if self.before is None:
            return new.unique if self.fills else new.required
        old = self.before.column
        stricter = new.required > old.required or new.unique > old.unique or new.index > old.index
        return self.converts or stricter or new.bounds not in (old.bounds, (None, None))


@dataclass(frozen=True)
class TableMigration:
    #: None when the table retires.
    entity: Entity | None
    before: Table | None
    after: Table
    attributes: tuple[AttributeMigration, ...] = ()


@dataclass(frozen=True)
class Migration:
    catalogue: Catalogue
    #: Only the tables whose entry changes, by the entity's uid.
    tables: dict[str, TableMigration]


def plan_migration(catalogue: Catalogue, document: Document, existing_tables: Iterable[str]) -> Migration:
    """`document` must be valid, with all its uids."""
    return _Planner(catalogue, document, existing_tables).plan()


def _namer(taken: Iterable[str]) -> Callable[[str, str], str]:
    """Hands out readable physical names, each of them once."""
    used = {name.lower() for name in taken}

    def take(stem: str, suffix: str) -> str:
        name = first_free(snake_case(stem)[:_MAX_STEM].rstrip("_") + suffix, used.__contains__)
        used.add(name)
        return name

    return take


def _labels(value: EnumValue) -> tuple[str, ...]:
    return tuple(sorted(value.label.values())) if isinstance(value.label, dict) else (value.label_in(),)


class _Planner:
    def __init__(self, catalogue: Catalogue, document: Document, existing_tables: Iterable[str]) -> None:
        self.catalogue = catalogue
        self.document = document
        self.name_table = _namer([*existing_tables, *(table.name for table in catalogue.tables.values())])
        self.codes = {uid: dict(codes) for uid, codes in catalogue.codes.items()}
        for enumeration in document.enumerations:
            codes = self.codes.setdefault(enumeration.uid, {})
            for value in enumeration.values:
                if value.uid not in codes:
                    codes[value.uid] = first_free(value.name, lambda code: code in codes.values())  # noqa: B023

    def plan(self) -> Migration:
        steps = {entity.uid: self._live_table(entity) for entity in self.document.entities}
        steps |= {uid: _retire(table) for uid, table in self.catalogue.tables.items() if uid not in steps}
        return Migration(
            Catalogue(tables={uid: step.after for uid, step in steps.items()}, codes=self.codes),
            {uid: step for uid, step in steps.items() if step.after != step.before},
        )

    def _live_table(self, entity: Entity) -> TableMigration:
        before = self.catalogue.tables.get(entity.uid)
        known = before.attributes if before else {}
        name_column = _namer([*_RESERVED_COLUMNS, *(column.name for column in (before.columns() if before else ()))])
        stored = {
            uid: old.model_copy(update={"retired": True, "column": old.column.loosened()}) for uid, old in known.items()
        }
        changes = []
        for attribute in entity.attributes:
            old = known.get(attribute.uid)
            stored[attribute.uid] = new = self._store(attribute, old, name_column)
            if before and new != old:
                changes.append(AttributeMigration(ValueRules.of(attribute, self.document), old, new))
        name = before.name if before else self.name_table(TABLE_PREFIX + entity.name, "")
        return TableMigration(entity, before, Table(name=name, entity=entity.name, attributes=stored), tuple(changes))

    def _store(
        self, attribute: Attribute, old: StoredAttribute | None, name_column: Callable[[str, str], str]
    ) -> StoredAttribute:
        shape, is_reference = self._shape(attribute), attribute.type == "reference"
        originals, stand_in = (old.originals, old.column.stand_in) if old else ((), None)
        if old and _needs_conversion(old, shape):
            originals += (old.column.loosened().model_copy(update={"name": name_column(old.column.name, "_old")}),)
            stand_in = attribute.default if attribute.required else None
        column = Column(
            name=old.column.name if old else name_column(attribute.name, "_id" if is_reference else ""),
            shape=shape,
            required=attribute.required,
            unique=attribute.unique,
            index=(attribute.index or is_reference) and not attribute.unique,
            foreign_key=is_reference,
            bounds=(attribute.min, attribute.max),
            stand_in=stand_in,
        )
        return StoredAttribute(attribute=attribute.name, column=column, originals=originals)

    def _shape(self, attribute: Attribute) -> Shape:
        if attribute.type == "decimal":
            return Shape(type="decimal", digits=attribute.precision[0], places=attribute.precision[1])
        if attribute.to and (entity := named(self.document.entities, attribute.to)):
            return Shape(type="reference", target=entity.uid)
        if attribute.enumeration and (enumeration := named(self.document.enumerations, attribute.enumeration)):
            codes = self.codes[enumeration.uid]
            choices = [
                Choice(code=codes[each.uid], name=each.name, labels=_labels(each)) for each in enumeration.values
            ]
            return Shape(type="enum", target=enumeration.uid, choices=tuple(choices))
        return Shape(type=attribute.type, length=attribute.max_length)


def _needs_conversion(old: StoredAttribute, shape: Shape) -> bool:
    current = old.column.shape
    # A wider shape takes the values as they are, but may also have room again for originals that were set aside.
    regains = any(shape.holds(original.shape) and not current.holds(original.shape) for original in old.originals)
    # The target of a retired link may have been deleted meanwhile.
    link_returns = shape.type == "reference" and not old.column.foreign_key
    return not shape.holds(current) or regains or link_returns


def _retire(table: Table) -> TableMigration:
    # Nothing writes to a retired table. Only its foreign keys could still get in the way.
    attributes = {
        uid: stored.model_copy(update={"column": stored.column.loosened()}) if stored.column.foreign_key else stored
        for uid, stored in table.attributes.items()
    }
    return TableMigration(None, table, table.model_copy(update={"retired": True, "attributes": attributes}))
