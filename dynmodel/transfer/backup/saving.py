"""Writes a backup: every table as it was at one moment, while others go on writing and publishing."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from django.db import DatabaseError, connection
from django.utils import timezone

from dynmodel.storage.files import uploads_folder
from dynmodel.transfer.backup.app_tables import AppTables
from dynmodel.transfer.backup.archive import MANIFEST, UPLOADS, creating, rows_member
from dynmodel.transfer.backup.counters import read_last_id
from dynmodel.transfer.backup.entity_tables import EntityTables
from dynmodel.transfer.backup.manifest import FORMAT, BackupError, Manifest, TableEntry, this_release
from dynmodel.transfer.backup.rows import TableRows
from dynmodel.transfer.backup.snapshot import OvertakenError, reading, release_tables, snapshot
from dynmodel.transfer.backup.uploads import add_uploads

logger = logging.getLogger(__name__)

#: Whoever read a session's key could sign in with it, and a failed sign-in may hold a mistyped password.
APPS_LEFT_OUT = ("sessions", "axes")
MAX_STARTS = 10


@dataclass(frozen=True)
class Saved:
    manifest: Manifest
    #: Files that records hold, but that the data folder does not have.
    missing_files: list[str]


def save_backup(file: Path) -> Saved:
    """Changes nothing in the installation. Raises BackupError, and then `file` is as it was."""
    if file.resolve().is_relative_to(uploads_folder()):
        raise BackupError(f"{file} is among the uploads, which the backup copies. Give another folder.")
    for _ in range(MAX_STARTS):
        try:
            with creating(file) as archive:
                return _fill(archive)
        except OvertakenError as error:
            logger.info("The backup starts over, since a publish or a purge has changed %s", error)
        except OSError as error:
            culprit = error.filename if Path(error.filename or "").is_relative_to(uploads_folder()) else file
            raise BackupError(f"{culprit}: {error.strerror}.") from None
    raise BackupError(f"Publishes or purges have overtaken the backup {MAX_STARTS} times. Run it again after them.")


def _fill(archive: ZipFile) -> Saved:
    held: list[str] = []
    with snapshot():
        created_date, app_tables = timezone.now(), AppTables()
        entity_tables = EntityTables(app_tables.registry)
        release_tables()

        def add_table(model: Any, app: str | None) -> TableEntry:
            table = TableRows(model)

            def note_files(rows: list[list[Any]]) -> None:
                held.extend(entity_tables.file_paths(table.name, list(table.columns), rows))

            try:
                member = archive.open(rows_member(table.name), "w", force_zip64=True)
                with member as stream, reading(table.name, table.columns):
                    count = table.dump(stream, note_files)
                    return TableEntry(app=app, columns=table.columns, rows=count, last_id=read_last_id(model))
            except (DatabaseError, ArithmeticError, TypeError, ValueError) as error:
                raise BackupError(f"The table {table.name} cannot be read: {error!r}") from error

        tables = {
            name: add_table(model, model._meta.app_label)
            for name, model in app_tables.models.items()
            if name in app_tables.existing and model._meta.app_label not in APPS_LEFT_OUT
        }
        tables |= {name: add_table(model, None) for name, model in entity_tables.models.items()}
    files = add_uploads(archive)
    missing = [path for path in held if UPLOADS + path not in archive.NameToInfo]
    if missing and EntityTables(app_tables.registry).stamp != entity_tables.stamp:
        raise OvertakenError("the uploads")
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
    return Saved(manifest, missing)
