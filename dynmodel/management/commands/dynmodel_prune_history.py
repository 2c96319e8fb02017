from typing import Any

from django.core.management import CommandError

from dynmodel.errors import BusyError
from dynmodel.management.installation import InstallationCommand
from dynmodel.records.changelog.pruning import prune_history
from dynmodel.schema.names import counted


class Command(InstallationCommand):
    help = "Drops what is older than `history.keep_days` from the records' history. A worker does so hourly."

    def handle(self, *args: Any, **options: Any) -> str:
        try:
            pruned = prune_history()
        except BusyError as error:
            raise CommandError(error.message) from None
        return f"Deleted {counted(pruned.deleted, 'change')}, and dropped the values of {pruned.emptied:,} more."
