"""When each token was last used: the time of an empty file in the data folder.

In a row it would make a read wait for SQLite's one writer, which a publish or an import holds for minutes.
"""

import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from dynmodel.conf import get_settings

logger = logging.getLogger(__name__)

PRECISION_SECONDS = 60


def last_use(digest: str) -> datetime | None:
    try:
        return datetime.fromtimestamp(_file(digest).stat().st_mtime, UTC)
    except OSError:
        return None


def note_use(digest: str) -> None:
    """Writes once in PRECISION_SECONDS at most, and never raises."""
    _note_use(digest, int(time.time()))


@lru_cache(maxsize=256)
def _note_use(digest: str, second: int) -> None:
    """The cache spares a busy client's requests the look at the file."""
    if (noted := last_use(digest)) and second - noted.timestamp() < PRECISION_SECONDS:
        return
    file = _file(digest)
    try:
        get_settings().home.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.parent.mkdir(exist_ok=True)
        file.touch()
    except OSError as error:
        logger.info("The use of a token could not be noted: %r", error)


def forget_use(digest: str) -> None:
    with suppress(OSError):
        _file(digest).unlink()


def _file(digest: str) -> Path:
    return get_settings().home / "token-use" / sha256(digest.encode()).hexdigest()[:32]
