import os
from argparse import ArgumentParser
from contextlib import closing
from typing import Any

from django.core.management import CommandError

from dynmodel.errors import DynmodelError
from dynmodel.management.installation import InstallationCommand
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.querying.where import narrow
from dynmodel.storage.state import current_state
from dynmodel.transfer.exporting import CONTENT_TYPES, export


class Command(InstallationCommand):
    help = "Writes the records of an entity to standard output."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("entity", metavar="ENTITY")
        parser.add_argument("--format", choices=list(CONTENT_TYPES), default="csv", dest="file_format")
        parser.add_argument("--where", metavar="FORMULA", help="Only the records for which this is true.")
        parser.add_argument(
            "--readable", action="store_true", help="Display values and labels in place of ids and names."
        )

    def handle(self, *args: Any, entity: str, file_format: str, where: str | None, **options: Any) -> None:
        binary = getattr(self.stdout, "buffer", None)
        if file_format == "xlsx" and (binary is None or self.stdout.isatty()):
            raise CommandError("A workbook is no text. Send it to a file, with `> name.xlsx`.")
        state = current_state()
        try:
            entity_class = state.entity_class(entity)
            access = Access(unrestricted(), state)
            records = narrow(access.rows(entity_class), entity_class, access, where).order_by("id")
            with closing(export(entity_class, access, records, file_format, readable=options["readable"])) as pieces:
                for piece in pieces:
                    binary.write(piece) if binary else self.stdout.write(piece.decode(), ending="")
            self.stdout.flush()
        except DynmodelError as error:
            raise CommandError(error.message) from None
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stdout.fileno())
