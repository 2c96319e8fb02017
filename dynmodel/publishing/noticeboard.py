"""Shows other requests how far a publish has come. It uses files: a publish's own rows are unseen until it ends."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from dynmodel.conf import get_settings
from dynmodel.storage.migration.progress import PublishProgress, listening

_SECONDS_BETWEEN_FRACTIONS = 0.2


def _folder() -> Path:
    return get_settings().home / "publishing"


class _Notice:
    """Its lock is held for as long as the publish lasts, and so tells it from one whose process has died."""

    def __init__(self, name: str) -> None:
        self.file, self._draft, self._lock_file = (_folder() / f"{name}.{end}" for end in ("json", "draft", "lock"))
        self.lock = FileLock(self._lock_file, blocking=False)
        self._due = 0.0

    def post(self, progress: PublishProgress) -> None:
        if progress.fraction is None or time.monotonic() >= self._due:
            self._due = time.monotonic() + (0 if progress.fraction is None else _SECONDS_BETWEEN_FRACTIONS)
            with suppress(OSError):
                self._draft.write_text(progress.model_dump_json(), encoding="utf-8")
                self._draft.replace(self.file)

    def remove(self) -> None:
        for file in (self.file, self._draft, self._lock_file):
            with suppress(OSError):
                file.unlink()

    def read(self) -> PublishProgress | None:
        try:
            with self.lock:
                self.remove()
        except TimeoutError:
            with suppress(FileNotFoundError):
                return PublishProgress.model_validate_json(self.file.read_bytes())
        return None


@contextmanager
def posting_progress() -> Iterator[None]:
    """A folder that cannot be written costs the publish its notice, and nothing else."""
    notice = _Notice(uuid4().hex)
    with ExitStack() as stack:
        with suppress(OSError):
            _folder().mkdir(parents=True, exist_ok=True)
            stack.enter_context(notice.lock)
            stack.callback(notice.remove)
            stack.enter_context(listening(notice.post))
        yield


def current_progress() -> PublishProgress | None:
    """Of the publish that is at work, or else of one that waits for its locks."""
    found = filter(None, (_Notice(file.stem).read() for file in _folder().glob("*.json")))
    return min(found, key=lambda progress: progress.stage == "waiting", default=None)
