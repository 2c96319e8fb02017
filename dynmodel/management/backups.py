"""What the commands that write and load a backup share."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError

from dynmodel.management.installation import database_name, setting_up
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
        self.warn(f"Database: {database_name()}")
        try:
            # Lets another process finish migrating, and names the cause if the database cannot be reached.
            with setting_up():
                pass
            return self.work_on(Path(file))
        except BackupError as error:
            raise CommandError(f"{error.message.strip()} {self.reassurance}") from None
        except DatabaseError as error:
            raise CommandError(f"The database cannot be used: {error}") from error

    def work_on(self, file: Path) -> str:
        raise NotImplementedError

    def warn(self, line: str) -> None:
        self.stderr.write(line, style_func=str)


def contents(manifest: Manifest) -> str:
    versions = manifest.tables.get("dynmodel_version")
    return (
        f"{counted(versions.rows if versions else 0, 'version')}, {counted(manifest.rows, 'row')} in "
        f"{counted(len(manifest.tables), 'table')}, and {counted(manifest.files, 'uploaded file')}"
    )
