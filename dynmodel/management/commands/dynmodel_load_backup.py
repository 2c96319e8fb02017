from pathlib import Path

from filelock import FileLock

from dynmodel.conf import get_settings
from dynmodel.management.backups import BackupCommand, contents
from dynmodel.management.installation import ADMIN_USERNAME
from dynmodel.transfer.backup.loading import load_backup


class Command(BackupCommand):
    help = "Loads a backup into an empty installation, on either database. It loads all of it or nothing."
    reassurance = "Nothing was loaded."

    def work_on(self, file: Path) -> str:
        # Another command that started now would migrate the database from under the load.
        with FileLock(get_settings().home / "setup.lock"):
            manifest = load_backup(file, first_user=ADMIN_USERNAME)
        return f"Loaded the backup of {manifest.created_date:%Y-%m-%d %H:%M %Z}: {contents(manifest)}."
