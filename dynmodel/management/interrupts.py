"""Makes Ctrl-C cancel a command's publish, restore or import."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from django.core.management import CommandError

from dynmodel.publishing.jobs import cancel_own_job
from dynmodel.storage.migration.progress import PublishCancelledError

#: What a shell gives for a program that SIGINT has ended.
CANCELLED = 130


@contextmanager
def cancelling_on_ctrl_c() -> Iterator[None]:
    """A job that is already committing ends as usual, so the message is always true. A second Ctrl-C does not wait."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        if not cancel_own_job():
            raise KeyboardInterrupt

    # Only the main thread gets signals, and a host's own handler stays.
    is_ours = threading.current_thread() is threading.main_thread()
    is_ours = is_ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_ours:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except PublishCancelledError as error:
        raise CommandError(error.message, returncode=CANCELLED) from None
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
