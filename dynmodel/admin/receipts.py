"""What is remembered of a form that was sent, for every process to see.

A receipt is a file and not a row: a restore must be the outermost transaction, an import on SQLite blocks every other
write, and a file's lock ends with the process that holds it.
"""

import time
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from django.db import connection
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from dynmodel.conf import get_settings
from dynmodel.errors import BusyError

KEPT_DAYS = 1
KEPT_SECONDS = KEPT_DAYS * 24 * 3600
WAIT_SECONDS = 300
_SECONDS_BETWEEN_SWEEPS = 3600


class Notice(BaseModel, frozen=True):
    """One of Django's messages."""

    level: int
    html: str


class Answer(BaseModel):
    status: int
    headers: dict[str, str]
    text: str
    notices: list[Notice]
    given_at: float


class Receipt(BaseModel):
    #: A digest of the address and the input.
    fingerprint: str
    #: None while the form is being carried out, and after a crash.
    answer: Answer | None = None


class ReceiptFile:
    """The last receipt of one form. An answer may hold a new token, so it is encrypted with the form's own key."""

    def __init__(self, form_key: str) -> None:
        name, secret = (salted_hmac(f"dynmodel.receipt.{use}", form_key, algorithm="sha256") for use in ("name", "key"))
        self._path = _folder() / name.hexdigest()
        self._cipher = Fernet(urlsafe_b64encode(secret.digest()))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for any other request with this form. Raises BusyError, or OSError if the folder cannot be used."""
        lock = FileLock(forms_folder() / f"{self._path.name}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not connection.in_atomic_block:
                # Otherwise impatient clicks on a slow form would use up the pool.
                connection.close()
            try:
                lock.acquire(timeout=WAIT_SECONDS)
            except Timeout:
                raise BusyError(_("This form is still being carried out. Reload this page to keep waiting.")) from None
        try:
            yield
        finally:
            lock.release()

    def read(self) -> Receipt | None:
        try:
            return Receipt.model_validate_json(self._cipher.decrypt(self._path.read_bytes()))
        except (FileNotFoundError, InvalidToken, ValidationError):
            return None

    def write(self, receipt: Receipt | None) -> None:
        if receipt is None:
            self._path.unlink(missing_ok=True)
            return
        draft = self._path.with_suffix(".draft")
        draft.write_bytes(self._cipher.encrypt(receipt.model_dump_json().encode()))
        draft.replace(self._path)


def _folder() -> Path:
    return get_settings().home / "forms"


def forms_folder() -> Path:
    """Where a file lasts for about KEPT_SECONDS after it was last written. Raises OSError."""
    _folder().mkdir(parents=True, exist_ok=True)
    _sweep(_folder())
    return _folder()


def _sweep(folder: Path) -> None:
    marker, now = folder / "swept", time.time()
    if marker.exists() and marker.stat().st_mtime > now - _SECONDS_BETWEEN_SWEEPS:
        return
    marker.touch()
    for file in folder.iterdir():
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < now - KEPT_SECONDS:
                file.unlink()
