"""What a backup says about itself. Every later release must read what an earlier one wrote here."""

import re
from datetime import datetime
from importlib.metadata import version
from typing import Literal

from pydantic import BaseModel, ConfigDict

from dynmodel.errors import InvalidArgumentError

FORMAT = 1

#: `native` is a type that only one database has, in that database's own spelling.
ColumnType = Literal[
    "text",
    "integer",
    "decimal",
    "float",
    "boolean",
    "date",
    "time",
    "datetime",
    "duration",
    "uuid",
    "json",
    "binary",
    "native",
]


class BackupError(InvalidArgumentError):
    """A backup cannot be made or loaded."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True)


class TableEntry(_Part):
    #: The label of its Django app. None for an entity's table or a link table.
    app: str | None
    #: In the order of each row's values.
    columns: dict[str, ColumnType]
    rows: int
    #: The highest id ever given out, which may be that of a deleted row.
    last_id: int | None = None


class Heading(_Part):
    """The keys that every format will have, so that any release can tell a file that is too new for it."""

    kind: Literal["dynmodel-backup"]
    format: int
    release: str

    @property
    def is_from_the_future(self) -> bool:
        return self.format > FORMAT or _numbers(self.release) > _numbers(this_release())


class Manifest(Heading):
    created_date: datetime
    database: str
    #: By app: the migrations that had been applied, which say what its tables looked like.
    migrations: dict[str, list[str]]
    tables: dict[str, TableEntry]
    files: int

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables.values())


def this_release() -> str:
    return version("dynmodel")


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]{1,9}", release)[:3]]
