"""Uploads that wait to be loaded. Each has a folder, and not a row: on SQLite a load blocks every other write."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID, uuid4

from django.core.files.uploadedfile import UploadedFile
from filelock import FileLock, Timeout
from pydantic import BaseModel

from dynmodel.conf import get_settings
from dynmodel.errors import BusyError, NotFoundError
from dynmodel.transfer.limits import check_sizes
from dynmodel.transfer.progress import Progress
from dynmodel.transfer.sources import SourceFile
from dynmodel.transfer.waiting import is_in_working_copy

KEPT_SECONDS = 24 * 3600

M = TypeVar("M", bound=BaseModel)


class _Manifest(BaseModel):
    names: list[str]


def _root() -> Path:
    return get_settings().home.resolve() / "imports"


def sweep() -> None:
    """Removes the uploads that nobody has worked on for a day, except those that a working copy still needs."""
    for folder in _root().glob("*"):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - KEPT_SECONDS and not _is_needed(folder):
                shutil.rmtree(folder, ignore_errors=True)


def _is_needed(folder: Path) -> bool:
    try:
        return is_in_working_copy(UUID(folder.name))
    except ValueError:
        return False


class Stage:
    """Beside the files it keeps one note of each class, as JSON."""

    def __init__(self, stage_id: UUID) -> None:
        self.id, self._folder = stage_id, _root() / stage_id.hex

    @classmethod
    @contextmanager
    def receiving(cls, uploads: Sequence["UploadedFile[Any]"]) -> Iterator["Stage"]:
        """Nothing stays if the block raises."""
        check_sizes([upload.size or 0 for upload in uploads])
        sweep()
        stage = cls(uuid4())
        (stage._folder / "files").mkdir(parents=True)
        try:
            stage.write(_Manifest(names=[str(upload.name) for upload in uploads]))
            for upload, file in zip(uploads, stage.files, strict=True):
                with file.path.open("wb") as stream:
                    stream.writelines(upload.chunks())
            yield stage
        except BaseException:
            stage.remove()
            raise

    @property
    def files(self) -> list[SourceFile]:
        names = self.read(_Manifest).names
        return [SourceFile(name, self._folder / "files" / str(at)) for at, name in enumerate(names)]

    @property
    def exists(self) -> bool:
        return self._note(_Manifest).exists()

    def read(self, kind: type[M]) -> M:
        try:
            return kind.model_validate_json(self._note(kind).read_bytes())
        except FileNotFoundError:
            raise self._missing() from None

    def write(self, note: BaseModel) -> None:
        # Put in place whole, since another request may be reading it.
        draft = self._folder / uuid4().hex
        draft.write_text(note.model_dump_json(), encoding="utf-8")
        draft.replace(self._note(type(note)))

    @contextmanager
    def working(self) -> Iterator[None]:
        """Keeps every other request, in any process, from changing it. Meanwhile `write` takes its progress."""
        self.read(_Manifest)
        lock = FileLock(self._folder / "lock", blocking=False)
        try:
            # Someone who only looks at the progress holds it for a moment.
            lock.acquire(timeout=0.2, blocking=True)
        except Timeout:
            raise BusyError("This import is being worked on. Wait until that has ended.") from None
        try:
            self.write(Progress(stage="reading"))
            yield
        finally:
            self._note(Progress).unlink(missing_ok=True)
            lock.release()

    @property
    def progress(self) -> Progress | None:
        """None unless work is going on. A process that has died leaves its note behind, but not its lock."""
        with suppress(NotFoundError):
            progress = self.read(Progress)
            try:
                with FileLock(self._folder / "lock", blocking=False):
                    return None
            except Timeout:
                return progress
        return None

    def drop_files(self) -> None:
        shutil.rmtree(self._folder / "files", ignore_errors=True)

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _note(self, kind: type[BaseModel]) -> Path:
        return self._folder / f"{kind.__name__.strip('_').lower()}.json"

    def _missing(self) -> NotFoundError:
        return NotFoundError(f"There is no import {self.id}. An upload is kept for a day.")
