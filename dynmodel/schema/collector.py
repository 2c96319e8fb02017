import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For short work that makes objects by the hundred thousand. The cycle collector would double its time.

    Only a caller that finds it running pauses it, and always resumes it, so overlapping threads cannot keep it off.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
