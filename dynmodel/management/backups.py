"""What the commands that write and load a backup share."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, connection

from dynmodel.conf import get_settings
from dynmodel.management.commands.dynmodel_model import _database_name
from dynmodel.schema.names import counted
from dynmodel.transfer.backup.manifest import BackupError, Manifest


class BackupCommand(BaseCommand):
    """Unlike the other commands it does not migrate first, since it has to see the database as it is."""

    #: What a refusal ends with.
    reassurance: str

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE")

    def handle(self, *args: Any, file: str, **options: Any) -> str:
        if file in ("", "-"):
            raise CommandError("Give the name of a file. A backup cannot go through a pipe.")
        get_settings().home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.warn(f"Database: {_database_name()}")
        try:
            _try_connecting()
            return self.work_on(Path(file))
        except BackupError as error:
            raise CommandError(f"{error.message.strip()} {self.reassurance}") from None
        except DatabaseError as error:
            raise CommandError(f"The database cannot be used: {error}") from error

    def work_on(self, file: Path) -> str:
        raise NotImplementedError

    def warn(self, line: str) -> None:
        self.stderr.write(line, style_func=str)


def _try_connecting() -> None:
    """Goes round the pool, which would keep trying for a while and then hide the cause."""
    if connection.vendor == "postgresql":
        backend: Any = connection
        with connection.wrap_database_errors:
            backend.Database.connect(**{"connect_timeout": 10, **connection.get_connection_params()}).close()


def contents(manifest: Manifest) -> str:
    versions = manifest.tables.get("dynmodel_version")
    return (
        f"{counted(versions.rows if versions else 0, 'version')}, {counted(manifest.rows, 'row')} in "
        f"{counted(len(manifest.tables), 'table')}, and {counted(manifest.files, 'uploaded file')}"
    )
