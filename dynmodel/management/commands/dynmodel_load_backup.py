from pathlib import Path

from dynmodel.management.backups import BackupCommand, contents
from dynmodel.management.installation import ADMIN_USERNAME, setting_up
from dynmodel.transfer.backup.loading import load_backup


class Command(BackupCommand):
    help = "Loads a backup into an empty installation, on either database. It loads all of it or nothing."
    reassurance = "Nothing was loaded."

    def work_on(self, file: Path) -> str:
        # Another command that started now would migrate the database from under the load.
        with setting_up():
            manifest = load_backup(file, first_user=ADMIN_USERNAME)
        return f"Loaded the backup of {manifest.created_date:%Y-%m-%d %H:%M %Z}: {contents(manifest)}."
