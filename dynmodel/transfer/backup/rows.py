"""One table's rows as lines of JSON, the same from either database.

It goes by a column's type alone. A field's own conversions are passed by, so what was stored is what is stored again.
"""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import IO, Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.expressions import Col
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_json

from dynmodel.storage.classes.fields import check_storable
from dynmodel.transfer.backup.manifest import BackupError, ColumnType
from dynmodel.transfer.backup.snapshot import batches

_BATCH_BYTES = 500_000

_INTEGERS = ("IntegerField", "PositiveIntegerField", "AutoField")
#: For each type: its values, the field that converts them if one must, and Django's internal names for it.
_TYPES: dict[ColumnType, tuple[type[Any], Any, tuple[str, ...]]] = {
    "text": (str, None, ("CharField", "TextField", "SlugField", "FileField", "FilePathField", "GenericIPAddressField")),
    "integer": (int, None, _INTEGERS),
    "decimal": (Decimal, models.DecimalField, ("DecimalField",)),
    "float": (float, None, ("FloatField",)),
    "boolean": (bool, models.BooleanField, ("BooleanField",)),
    "date": (date, models.DateField, ("DateField",)),
    "time": (time, models.TimeField, ("TimeField",)),
    "datetime": (datetime, models.DateTimeField, ("DateTimeField",)),
    "duration": (timedelta, models.DurationField, ("DurationField",)),
    "uuid": (UUID, models.UUIDField, ("UUIDField",)),
    # As its text, which keeps JSON's null apart from SQL's and every number as it is.
    "json": (str, None, ("JSONField",)),
    "binary": (bytes, None, ("BinaryField",)),
    "native": (str, None, ()),
}
_BY_INTERNAL_NAME = {name: column_type for column_type, (_, _, names) in _TYPES.items() for name in names}


class TableRows:
    def __init__(self, model: Any) -> None:
        # Looked up once: the `connection` proxy is too slow to go through for every value.
        self._database: Any = connections[DEFAULT_DB_ALIAS]
        self.model, self.name = model, str(model._meta.db_table)
        self._fields = {
            each.column: _stored_as(each) for each in model._meta.local_concrete_fields if not each.generated
        }
        self.columns = {name: self._type_of(field) for name, field in self._fields.items()}
        self._quoted = self._database.ops.quote_name(self.name)

    def dump(self, stream: IO[bytes], see: Callable[[list[list[Any]]], None]) -> int:
        """Inside a `snapshot`, in the order of the key. `see` gets each batch. Returns how many rows there were."""
        keys = [self._qualified(each.column) for each in self.model._meta.pk_fields]
        values = [
            f"CAST({self._qualified(name)} AS text)" if kind in ("json", "native") else self._qualified(name)
            for name, kind in self.columns.items()
        ]
        converters, count = list(self._converters()), 0
        for rows in batches(self._quoted, values, keys):
            for position, convert, column in converters:
                for row in rows:
                    row[position] = convert(row[position], column, self._database)
            stream.write(b"".join(map(_line, rows)))
            see(rows)
            count += len(rows)
        return count

    def load(self, stream: IO[bytes], columns: list[str]) -> int:
        """Inserts lines whose values are those of `columns`. Returns how many there were."""
        shape: Any = tuple.__class_getitem__(tuple(_TYPES[self.columns[name]][0] | None for name in columns))
        parser = TypeAdapter(shape, config=ConfigDict(val_json_bytes="base64"))
        count = 0
        while lines := stream.readlines(_BATCH_BYTES):
            rows = []
            for line in lines:
                count += 1
                try:
                    rows.append(list(parser.validate_json(line)))
                except ValidationError as error:
                    problem = error.errors()[0]
                    place = "".join(f", {columns[int(position)]}" for position in problem["loc"])
                    raise BackupError(f"Row {count:,} of {self.name}{place}: {problem['msg']}.") from None
            self._insert(columns, rows)
        return count

    def clear(self) -> None:
        with self._database.cursor() as cursor:
            cursor.execute(f"DELETE FROM {self._quoted}")

    def count(self) -> int:
        with self._database.cursor() as cursor:
            cursor.execute(f"SELECT count(*) FROM {self._quoted}")
            return int(cursor.fetchone()[0])

    def _insert(self, columns: list[str], rows: list[list[Any]]) -> None:
        target = f"{self._quoted} ({', '.join(map(self._database.ops.quote_name, columns))})"
        with self._database.cursor() as cursor:
            if self._database.vendor == "sqlite":
                self._prepare_for_sqlite(columns, rows)
                cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", rows)
                return
            with self._database.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def _prepare_for_sqlite(self, columns: list[str], rows: list[list[Any]]) -> None:
        for position, name in enumerate(columns):
            field = self._plain_field(name)
            for row in rows if field else ():
                try:
                    check_storable(row[position])
                except ValueError as error:
                    record = f"the record {row[columns.index('id')]}" if "id" in columns else "it"
                    way_out = f"Correct {record}, or purge the column if it is retired or holds originals."
                    raise BackupError(f"{self.name}.{name} holds {row[position]}. {error} {way_out}") from None
                row[position] = field.get_db_prep_save(row[position], self._database)

    def _converters(self) -> Iterator[tuple[int, Any, Col]]:
        for position, name in enumerate(self.columns):
            if field := self._plain_field(name):
                column = Col(self.name, field)
                for convert in self._database.ops.get_db_converters(column) + field.get_db_converters(self._database):
                    yield position, convert, column

    def _plain_field(self, column: str) -> Any:
        field, plain = self._fields[column], _TYPES[self.columns[column]][1]
        if plain is models.DecimalField:
            return plain(max_digits=field.max_digits, decimal_places=field.decimal_places)
        return plain and plain()

    def _type_of(self, field: Any) -> ColumnType:
        if str(field.db_type(self._database)).lower() in ("blob", "bytea"):
            return "binary"
        return _BY_INTERNAL_NAME.get(field.get_internal_type().replace("Big", "").replace("Small", ""), "native")

    def _qualified(self, column: str) -> str:
        # SQLite would take the bare name of a missing column for a text.
        return f"{self._quoted}.{self._database.ops.quote_name(column)}"


def _line(row: list[Any]) -> bytes:
    return to_json(row, bytes_mode="base64", inf_nan_mode="strings") + b"\n"


def _stored_as(field: Any) -> Any:
    while field.is_relation:
        field = field.target_field
    return field
