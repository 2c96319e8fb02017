from pathlib import Path

from dynmodel.management.backups import BackupCommand, contents
from dynmodel.schema.names import counted
from dynmodel.storage.files import uploads_folder
from dynmodel.transfer.backup.saving import save_backup


class Command(BackupCommand):
    help = "Writes the whole installation to one file, as it is at one moment. The server may keep running."
    reassurance = "No backup was written."

    def work_on(self, file: Path) -> str:
        saved = save_backup(file)
        if not saved.manifest.tables:
            self.warn("This database has no tables. Is it the one that you meant?")
        if missing := saved.missing_files:
            self.warn(
                f"The backup lacks {counted(len(missing), 'file')} that records hold and {uploads_folder()} "
                f"does not, such as {missing[0]}."
            )
        return f"Wrote {file}: {contents(saved.manifest)}."
