"""Shows other requests the publishes and imports at work. It uses files: their own rows are unseen until they end."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal
from uuid import UUID, uuid4

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from dynmodel.conf import get_settings
from dynmodel.errors import ConflictError, NotFoundError
from dynmodel.storage.migration.progress import PublishProgress

KEPT_FOR = timedelta(days=1)
MAX_ENDED_JOBS = 20

#: An `import` publishes its entities. An `import_into` adds to a live one, and a `preview` is its dry run.
Kind = Literal["publish", "restore", "import", "import_into", "preview"]


class RowCount(BaseModel):
    done: int
    total: int | None


class Job(BaseModel):
    """A publish, restore or import. It holds no value of a record, so it does not say why it was refused."""

    id: UUID
    kind: Kind
    #: Null for a command.
    author: str | None
    #: The label of the entity that an `import_into` or a `preview` writes to.
    entity: str | None = None
    started_date: datetime
    #: INTERRUPTED means that its process, or its connection to the database, has died.
    status: Literal["RUNNING", "SUCCEEDED", "FAILED", "CANCELLED", "INTERRUPTED"] = "RUNNING"
    progress: PublishProgress = PublishProgress(stage="waiting")
    #: Once an import has begun on its rows.
    rows: RowCount | None = None
    is_cancelling: bool = False
    #: From then on it cannot be cancelled. Before then, a job that was interrupted has changed nothing.
    is_committing: bool = False
    #: Whether whoever started it was still there when it ended.
    is_answered: bool = False


def _folder() -> Path:
    return get_settings().home / "publishing"


class Notice:
    """Its lock is held for as long as the job lasts, and so tells it from one whose process has died."""

    def __init__(self, name: str) -> None:
        self._file, self._lock_file, self.cancel_file = (
            _folder() / f"{name}.{end}" for end in ("json", "lock", "cancel")
        )
        self._lock = FileLock(self._lock_file, blocking=False)

    def put_up(self, job: Job) -> None:
        """A folder that cannot be written costs the job its notice, and nothing else."""
        with suppress(OSError):
            _folder().mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self.post(job)

    def post(self, job: Job) -> None:
        with suppress(OSError):
            draft = _folder() / f"{uuid4().hex}.draft"
            draft.write_text(job.model_dump_json(), encoding="utf-8")
            draft.replace(self._file)

    def close(self, job: Job) -> None:
        self.post(job)
        self._lock.release()
        _remove(self._lock_file, self.cancel_file)

    def remove(self) -> None:
        _remove(self._file, self._lock_file, self.cancel_file)

    def read(self) -> Job | None:
        try:
            if (job := self._load()).status != "RUNNING":
                return job
            with self._lock:
                # It may have ended since the first look.
                if (job := self._load()).status == "RUNNING":
                    job.status = "INTERRUPTED"
                self.close(job)
        except TimeoutError:
            job.is_cancelling = self.cancel_file.exists() and not job.is_committing
        except (FileNotFoundError, ValidationError):
            self.remove()
            return None
        return job

    def _load(self) -> Job:
        return Job.model_validate_json(self._file.read_bytes())


def _remove(*files: Path) -> None:
    for file in files:
        with suppress(OSError):
            file.unlink()


def list_jobs() -> list[Job]:
    """Newest first: those at work, and the last few that have ended within a day. Older ones are forgotten."""
    found = filter(None, (Notice(file.stem).read() for file in _folder().glob("*.json")))
    jobs = sorted(found, key=lambda job: job.started_date, reverse=True)
    ended, oldest = [job for job in jobs if job.status != "RUNNING"], datetime.now(UTC) - KEPT_FOR
    for at, job in enumerate(ended):
        if at >= MAX_ENDED_JOBS or job.started_date < oldest:
            Notice(job.id.hex).remove()
            jobs.remove(job)
    return jobs


def get_job(job_id: UUID) -> Job:
    if (job := Notice(job_id.hex).read()) is None:
        raise NotFoundError(f"There is no job {job_id}.")
    return job


def cancel_job(job_id: UUID) -> Job:
    """Asks it to stop, from any process. Its status tells later whether that came in time. Raises ConflictError."""
    job = get_job(job_id)
    if job.status == "SUCCEEDED" or (job.is_committing and job.status != "FAILED"):
        raise ConflictError("It is too late to cancel this.")
    if job.status == "RUNNING":
        Notice(job_id.hex).cancel_file.touch()
    return get_job(job_id)


def current_progress() -> PublishProgress | None:
    """Of the publish that is at work, or else of one that waits for its locks."""
    jobs = (job for job in list_jobs() if job.status == "RUNNING" and job.kind in ("publish", "restore", "import"))
    return min((job.progress for job in jobs), key=lambda progress: progress.stage == "waiting", default=None)
