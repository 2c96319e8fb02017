"""Uploaded files, into a backup and out of it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from dynmodel.storage.files import uploads_folder
from dynmodel.transfer.backup.archive import UPLOADS, replacing, upload_members
from dynmodel.transfer.backup.manifest import BackupError


def add_uploads(archive: ZipFile) -> int:
    """A file is stored before its record commits and never changes, so those of an open snapshot are all there."""
    root, count = uploads_folder(), 0
    for folder, folders, names in os.walk(root, onerror=_raise_unless_gone):
        folders.sort()
        for file in (Path(folder, name) for name in sorted(names)):
            with suppress(FileNotFoundError):
                archive.write(file, UPLOADS + file.relative_to(root).as_posix())
                count += 1
    return count


def _raise_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


@contextmanager
def placing_uploads(archive: ZipFile) -> Iterator[None]:
    """Takes them away again if the block raises. Those that are there already stay, as after a change of database."""
    placed = []
    try:
        for member in upload_members(archive):
            file = uploads_folder() / member.removeprefix(UPLOADS)
            if file.exists():
                _require_same(archive, member, file)
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            placed.append(file)
            with archive.open(member) as source, replacing(file) as target:
                shutil.copyfileobj(source, target)
        yield
    except BaseException:
        for file in placed:
            with suppress(OSError):
                file.unlink(missing_ok=True)
                file.parent.rmdir()
        raise


def _require_same(archive: ZipFile, member: str, file: Path) -> None:
    packed: Any
    with archive.open(member) as packed, file.open("rb") as present:
        if file_digest(packed, "sha256").digest() != file_digest(present, "sha256").digest():
            raise BackupError(f"{file} differs from the backup's file of that name. Move it away first.")
