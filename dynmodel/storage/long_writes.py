"""On SQLite, lets other writers wait for as long as a publish or an import lasts, where they would give up.

SQLite has one writer at a time, and such a change is one transaction. So it holds a file lock, which tells it from
a transaction that hangs. The lock goes with its process, and the usual limit then holds again.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from django.db import DEFAULT_DB_ALIAS, OperationalError
from filelock import FileLock

from dynmodel.conf import get_settings
from dynmodel.http.disconnects import client_gone
from dynmodel.storage.migration.progress import report


def _files() -> tuple[Path, Path]:
    """The lock, and a file whose time is when it was last given back."""
    home = get_settings().home
    return home / "long-write.lock", home / "long-write.ended"


@contextmanager
def announcing() -> Iterator[None]:
    """Enter it once the transaction has the write lock, and leave it after the commit."""
    lock, ended = _files()
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(lock))
            stack.callback(_touch, ended)
        yield


def _touch(file: Path) -> None:
    with suppress(OSError):
        file.touch()


def _has_run_since(moment: float) -> bool:
    lock, ended = _files()
    try:
        with FileLock(lock, blocking=False):
            return ended.stat().st_mtime >= moment
    except TimeoutError:
        return True
    except OSError:
        return False


def _outwait(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
    while True:
        asked = time.time()
        try:
            return execute(sql, params, many, context)
        except OperationalError as error:
            # Only a statement that begins a transaction, or is one, is sure to have done nothing.
            is_repeatable = not (many or context["connection"].connection.in_transaction)
            is_unwanted = (gone := client_gone.get()) and gone.is_set()
            if not (is_repeatable and "database is locked" in str(error) and _has_run_since(asked)) or is_unwanted:
                raise
        report("waiting")


def add_patience(connection: Any, **kwargs: Any) -> None:
    """Receives `connection_created`."""
    if connection.vendor == "sqlite" and connection.alias == DEFAULT_DB_ALIAS:
        # At the front, since Django takes a temporary wrapper off the end.
        connection.execute_wrappers[:] = [_outwait, *(it for it in connection.execute_wrappers if it is not _outwait)]
