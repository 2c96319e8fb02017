"""Gives each wait at the start of a process a message, and the limit DYNMODEL_STARTUP_TIMEOUT_SECONDS."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from django.db import connections

from dynmodel.conf import get_settings

#: An ordinary start is quiet, so a wait is announced only once it has lasted this long.
QUIET_SECONDS = 10


class StartupError(RuntimeError):
    """The process cannot start. The message is for its operator, and needs no traceback."""

    @classmethod
    def gave_up(cls, awaited: str, advice: str = "") -> "StartupError":
        seconds = get_settings().startup_timeout_seconds
        sentences = f"Gave up after {seconds:g} seconds of waiting for {awaited}.", advice
        return cls(" ".join([*filter(None, sentences), "DYNMODEL_STARTUP_TIMEOUT_SECONDS allows more time."]))


@contextmanager
def announced_wait(awaited: str) -> Iterator[None]:
    """Says on standard error what the block waits for, unless it ends soon."""
    timer = threading.Timer(QUIET_SECONDS, lambda: print(f"Waiting for {awaited}.", file=sys.stderr, flush=True))
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def call_in_time(awaited: str, work: Callable[[], object]) -> None:
    """For work that has no limit of its own. After a StartupError it may still be running, in a daemon thread."""
    outcome: Future[object] = Future()

    def call() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            connections.close_all()

    thread = threading.Thread(target=call, name="dynmodel-startup", daemon=True)
    with announced_wait(awaited):
        thread.start()
        thread.join(get_settings().startup_timeout_seconds)
    if not outcome.done():
        raise StartupError.gave_up(awaited)
    outcome.result()
