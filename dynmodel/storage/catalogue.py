"""Where each element's data is, by uid. It describes the tables exactly as they are, retired parts included."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from dynmodel.schema.conversions import Shape

TABLE_PREFIX = "dyn_"


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True)


class Column(Entry):
    name: str
    shape: Shape
    required: bool = False
    unique: bool = False
    index: bool = False
    foreign_key: bool = False
    #: The `min` and `max` that the rows are known to respect.
    bounds: tuple[Any, Any] = (None, None)
    #: The default that stood in for values that did not convert into this column.
    stand_in: Any = None

    def loosened(self) -> "Column":
        """With no constraint, so that it blocks no insert and no delete."""
        return Column(name=self.name, shape=self.shape, stand_in=self.stand_in)


class StoredAttribute(Entry):
    #: The name that it last had.
    attribute: str
    column: Column
    #: The columns that it had before each conversion, oldest first. Nothing writes to them.
    originals: tuple[Column, ...] = ()
    retired: bool = False


class Table(Entry):
    name: str
    entity: str
    attributes: dict[str, StoredAttribute] = {}
    retired: bool = False

    def columns(self) -> list[Column]:
        return [column for stored in self.attributes.values() for column in (stored.column, *stored.originals)]


class Catalogue(Entry):
    format: Literal[1] = 1
    tables: dict[str, Table] = {}
    #: For each enumeration there has ever been, the stored code of each value that it has ever had.
    codes: dict[str, dict[str, str]] = {}

    def uids(self) -> set[str]:
        """Every uid that was ever published."""
        attributes = (uid for table in self.tables.values() for uid in table.attributes)
        values = (uid for codes in self.codes.values() for uid in codes)
        return {*self.tables, *attributes, *self.codes, *values}
