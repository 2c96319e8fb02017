"""The file: a ZIP archive of a manifest, the rows of each table, and the uploads."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import ValidationError

from dynmodel.transfer.backup.manifest import BackupError, Heading, Manifest, this_release

MANIFEST = "manifest.json"
UPLOADS = "uploads/"
_MAX_MANIFEST_BYTES = 100_000_000
#: What `zipfile` raises for bytes that are not what their headers promise.
_DAMAGE = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError)


def rows_member(table: str) -> str:
    return f"tables/{quote(table, safe='')}.jsonl"


def upload_members(archive: ZipFile) -> list[str]:
    return [name for name in archive.namelist() if name.startswith(UPLOADS) and not name.endswith("/")]


@contextmanager
def creating(file: Path) -> Iterator[ZipFile]:
    """The file appears, for its owner alone, only once the block has ended and all of it is on the disk."""
    _require_replaceable(file)
    file = file.resolve()
    with replacing(file) as stream, ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=3, strict_timestamps=False) as new:
        yield new


@contextmanager
def replacing(file: Path) -> Iterator[IO[bytes]]:
    """Writes under a temporary name, with mode 600."""
    descriptor, draft = tempfile.mkstemp(dir=file.parent, prefix=".dynmodel-", suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(descriptor)
        Path(draft).replace(file)
    finally:
        Path(draft).unlink(missing_ok=True)


def _require_replaceable(file: Path) -> None:
    """A slip of the hand must not put a backup in the place of the database, or of anything else."""
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return
    try:
        with _open(file) as archive:
            _read_heading(file, archive)
    except BackupError:
        raise BackupError(f"{file} exists and is not a backup, so it is not replaced. Give another name.") from None


@contextmanager
def opening(file: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Reads all of it once against its checksums. Raises BackupError unless it is whole and this release knows it."""
    with _open(file) as archive:
        heading, text = _read_heading(file, archive)
        if heading.is_from_the_future:
            raise BackupError(
                f"{file} was made by a newer release, dynmodel {heading.release} (format {heading.format}). "
                f"This is {this_release()}. Upgrade, then load it."
            )
        try:
            manifest = Manifest.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
            raise _damaged(file, f"{MANIFEST}, {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
        _verify(file, archive, manifest)
        yield archive, manifest


def _open(file: Path) -> ZipFile:
    if file.exists() and not file.is_file():
        raise BackupError(f"{file} is not a plain file.")
    try:
        with file.open("rb") as stream:
            start = stream.read(2)
    except OSError as error:
        raise BackupError(f"{file} cannot be read: {error.strerror}.") from None
    try:
        return ZipFile(file)
    except _DAMAGE:
        raise (_damaged(file, "its end is cut off or spoilt") if start == b"PK" else _foreign(file)) from None


def _read_heading(file: Path, archive: ZipFile) -> tuple[Heading, bytes]:
    try:
        with archive.open(MANIFEST) as stream:
            text = stream.read(_MAX_MANIFEST_BYTES)
        return Heading.model_validate_json(text), text
    except (KeyError, ValidationError):
        raise _foreign(file) from None
    except _DAMAGE as error:
        raise _damaged(file, str(error)) from None


def _verify(file: Path, archive: ZipFile, manifest: Manifest) -> None:
    if missing := sorted(set(map(rows_member, manifest.tables)) - set(archive.namelist())):
        raise _damaged(file, f"{missing[0]} is missing")
    uploads = upload_members(archive)
    if len(uploads) != manifest.files:
        raise _damaged(file, f"it has {len(uploads):,} of its {manifest.files:,} uploaded files")
    for name in uploads:
        if "\\" in name or {"", ".", ".."} & set(name.split("/")):
            raise _damaged(file, f"{name!r} is not a path within the uploads")
    try:
        spoilt = archive.testzip()
    except _DAMAGE as error:
        raise _damaged(file, str(error)) from None
    if spoilt:
        raise _damaged(file, f"{spoilt} does not match its checksum")


def _foreign(file: Path) -> BackupError:
    return BackupError(f"{file} is not a backup that `dynmodel backup` made.")


def _damaged(file: Path, cause: str) -> BackupError:
    return BackupError(f"{file} is damaged: {cause}. Copy it again, or use another backup.")
