"""Where each element's data is, by uid. It describes the tables exactly as they are, retired parts included."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from dynmodel.schema.conversions import Shape
from dynmodel.schema.notation.formats import ColumnNotation

TABLE_PREFIX = "dyn_"
#: The columns of a link table.
SOURCE, TARGET = "source_id", "target_id"


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True)


class Column(Entry):
    #: For a `many`, the name of its link table.
    name: str
    shape: Shape
    required: bool = False
    unique: bool = False
    index: bool = False
    foreign_key: bool = False
    #: The `min`, `max` and `pattern` that the rows are known to respect.
    bounds: tuple[Any, Any, str | None] = (None, None, None)

    @property
    def is_table(self) -> bool:
        return self.shape.type == "many"

    @property
    def definition(self) -> tuple[Any, ...]:
        """All that the database knows of it."""
        shape = self.shape
        return (
            self.name,
            shape.family[0],
            shape.digits,
            shape.places,
            self.required,
            self.unique,
            self.index,
            self.foreign_key,
        )

    def loosened(self) -> "Column":
        """With no constraint, so that it blocks no insert and no delete."""
        return Column(name=self.name, shape=self.shape)

    def named(self, name: str) -> "Column":
        return self.model_copy(update={"name": name})


class Slot(Entry):
    """An original's rows in its entity's table of originals. See `storage.migration.originals`."""

    table: str
    number: int
    #: The generation that the publish made most of the new values from.
    origin: int
    #: The generation before an earlier conversion of the same kind. A record that would repeat it has no row.
    repeats: int | None = None


class Original(Entry):
    """The values that an attribute had until a publish rewrote them, and their marks. See `storage.migration.marks`."""

    column: Column
    #: The number of the version that set them aside.
    until: int
    #: None if they are still inline, as release 0.1.0 kept them: in `column`, and in the column named `marks`.
    slot: Slot | None = None
    marks: str = ""
    #: How that version read texts, so that a record which was in the trash is read alike.
    notation: ColumnNotation = ColumnNotation()

    @property
    def marks_column(self) -> Column:
        return Column(name=self.marks, shape=Shape(type="text"))

    def inline_storage(self) -> list[Column]:
        return [] if self.slot else [self.column, self.marks_column]


class StoredAttribute(Entry):
    #: The name that it last had.
    attribute: str
    column: Column
    #: Oldest first. An index into `generations` stays valid until a purge drops all of these.
    originals: tuple[Original, ...] = ()
    #: The number of the version whose restore made `column`.
    restored_from: int | None = None
    #: Also while the attribute is a formula.
    retired: bool = False
    #: The highest id when it retired. It never had a value in a later record.
    last_id: int = 0

    @property
    def generations(self) -> list[Column]:
        return [*(original.column for original in self.originals), self.column]

    def notation_after(self, version: int) -> ColumnNotation:
        """How the texts that it had in that version were read, once it had a type with a format."""
        later = (each.notation for each in self.originals if each.until > version)
        return next((each for each in later if each != ColumnNotation()), ColumnNotation())

    def storage(self) -> list[Column]:
        """All its columns and link tables."""
        return [self.column, *(column for original in self.originals for column in original.inline_storage())]


class Table(Entry):
    name: str
    entity: str
    attributes: dict[str, StoredAttribute] = {}
    #: The names of the indexes behind the entity's `unique`.
    uniques: tuple[str, ...] = ()
    retired: bool = False

    def storage(self) -> list[Column]:
        return [column for stored in self.attributes.values() for column in stored.storage()]

    def columns(self) -> list[Column]:
        return [column for column in self.storage() if not column.is_table]

    def link_tables(self) -> list[Column]:
        return [column for column in self.storage() if column.is_table]

    def originals(self) -> list[Original]:
        return [original for stored in self.attributes.values() for original in stored.originals]

    @property
    def originals_table(self) -> str | None:
        """It exists only while an original has a slot in it."""
        return next((original.slot.table for original in self.originals() if original.slot), None)

    def table_names(self) -> list[str]:
        """Its own comes first."""
        return [self.name, *(each.name for each in self.link_tables()), *filter(None, [self.originals_table])]


class Catalogue(Entry):
    format: Literal[1] = 1
    tables: dict[str, Table] = {}
    #: For each enumeration there has ever been, the stored code of each value that it has ever had.
    codes: dict[str, dict[str, str]] = {}
    #: The uid of every attribute that has ever been a formula.
    formulas: tuple[str, ...] = ()
    #: By uid: versions below this number had data there that a purge has dropped.
    purged: dict[str, int] = {}

    def uids(self) -> set[str]:
        """Every uid that was ever published."""
        attributes = (uid for table in self.tables.values() for uid in table.attributes)
        values = (uid for codes in self.codes.values() for uid in codes)
        return {*self.tables, *attributes, *self.codes, *values, *self.formulas, *self.purged}

    def table_names(self) -> list[str]:
        return [name for table in self.tables.values() for name in table.table_names()]

    def as_json(self) -> dict[str, Any]:
        return {"format": self.format, **self.model_dump(mode="json", exclude_defaults=True)}
