from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel


class Progress(BaseModel):
    stage: Literal["reading", "loading", "checking"]
    #: The file, sheet or table in hand.
    source: str = ""
    #: Rows, over all the sources. Their total is not known while they are first read.
    done: int = 0
    total: int | None = None


Report = Callable[[Progress], None]


def unreported(progress: Progress) -> None:
    """For a caller that shows no progress."""
