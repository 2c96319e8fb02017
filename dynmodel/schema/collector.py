import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

#: The classes for so many attributes take about 30 MB.
_ATTRIBUTES_WORTH_COLLECTING = 5000
#: By then the requests on the old version have mostly ended, and so have the first on the new one.
_COLLECT_AFTER_SECONDS = 3
#: More than the requests that run at once have in use, so most objects are freed before a collection meets them.
_YOUNG_OBJECTS = 10_000

_attributes_dropped = 0


def collect_rarely() -> None:
    """For a server that has just started. What it has loaded stays to the end, so no collection need visit it."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)


def collect_classes(attributes: int) -> None:
    """Says that the classes for that many attributes are out of use. They are freed once enough have come together.

    Only a full collection frees a class, and Python would let those of a dozen versions pile up before it runs one.
    """
    global _attributes_dropped
    _attributes_dropped += attributes
    if _attributes_dropped >= _ATTRIBUTES_WORTH_COLLECTING:
        _attributes_dropped = 0
        timer = threading.Timer(_COLLECT_AFTER_SECONDS, gc.collect)
        timer.daemon = True
        timer.start()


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
