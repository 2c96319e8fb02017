"""Writes a backup: every table as it was at one moment, while others go on writing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from dynmodel.storage.files import uploads_folder
from dynmodel.storage.locks import LOCK_KEY
from dynmodel.transfer.backup.app_tables import AppTables
from dynmodel.transfer.backup.archive import MANIFEST, UPLOADS, creating, rows_member
from dynmodel.transfer.backup.counters import read_last_id
from dynmodel.transfer.backup.entity_tables import EntityTables
from dynmodel.transfer.backup.manifest import FORMAT, BackupError, Manifest, TableEntry, this_release
from dynmodel.transfer.backup.rows import TableRows
from dynmodel.transfer.backup.uploads import add_uploads

#: Whoever read a session's key could sign in with it, and a failed sign-in may hold a mistyped password.
APPS_LEFT_OUT = ("sessions", "axes")


@dataclass(frozen=True)
class Saved:
    manifest: Manifest
    #: Files that records hold, but that the data folder does not have.
    missing_files: list[str]


def save_backup(file: Path) -> Saved:
    """Changes nothing in the installation. Raises BackupError, and then `file` is as it was."""
    if file.resolve().is_relative_to(uploads_folder()):
        raise BackupError(f"{file} is among the uploads, which the backup copies. Give another folder.")
    try:
        with creating(file) as archive:
            with _snapshot():
                created_date, app_tables = timezone.now(), AppTables()
                entity_tables = EntityTables(app_tables.registry)
                tables = {
                    name: _add_table(archive, model, model._meta.app_label)
                    for name, model in app_tables.models.items()
                    if name in app_tables.existing and model._meta.app_label not in APPS_LEFT_OUT
                }
                tables |= {name: _add_table(archive, model, None) for name, model in entity_tables.models.items()}
                files = add_uploads(archive)
                missing = [path for path in entity_tables.file_paths() if UPLOADS + path not in archive.NameToInfo]
            if missing and EntityTables(app_tables.registry).stamp != entity_tables.stamp:
                raise BackupError("The model changed meanwhile, and a purge may have taken files. Run it again.")
            manifest = Manifest(
                kind="dynmodel-backup",
                format=FORMAT,
                release=this_release(),
                created_date=created_date,
                database=connection.vendor,
                migrations=app_tables.migrations(),
                tables=tables,
                files=files,
            )
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    except OSError as error:
        culprit = error.filename if Path(error.filename or "").is_relative_to(uploads_folder()) else file
        raise BackupError(f"{culprit}: {error.strerror}.") from None
    return Saved(manifest, missing)


def _add_table(archive: ZipFile, model: Any, app: str | None) -> TableEntry:
    table = TableRows(model)
    try:
        with archive.open(rows_member(table.name), "w", force_zip64=True) as stream:
            return TableEntry(app=app, columns=table.columns, rows=table.dump(stream), last_id=read_last_id(model))
    except (DatabaseError, ArithmeticError, TypeError, ValueError) as error:
        raise BackupError(f"The table {table.name} cannot be read: {error!r}") from error


@contextmanager
def _snapshot() -> Iterator[None]:
    """A transaction that sees one moment, and that no writer of rows waits for."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            # `atomic` would take the write lock.
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
            return
        # A snapshot does not hide changes to the tables, so publishing is shut out. The lock must be won before the
        # transaction starts: its first statement fixes the moment, even if that statement then waits.
        cursor.execute("SELECT pg_advisory_lock_shared(%s)", [LOCK_KEY])
        try:
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                # Under a host's own limits, a long backup would fail and floats would lose digits.
                cursor.execute("SET LOCAL statement_timeout = 0")
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                cursor.execute("SET LOCAL extra_float_digits = 3")
                yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock_shared(%s)", [LOCK_KEY])
