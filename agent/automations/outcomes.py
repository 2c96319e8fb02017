"""What an attempt can come to, and when the next one follows."""

import random
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel

FIRST_DELAY = timedelta(seconds=2)
MAX_DELAY = timedelta(hours=1)
GIVE_UP_AFTER = timedelta(days=1)
#: So that one which has waited a day for its turn, or for a worker, is not given up at its first failure.
MIN_TRIES = 5


class Outcome(BaseModel, frozen=True):
    kind: Literal["delivered", "retry", "failed", "skipped"]
    #: It is stored and shown. So it quotes no address, no value of a record and nothing that the receiver wrote.
    text: str
    #: How long the receiver has asked us to wait.
    wait_seconds: int = 0


def retry_delay(outcome: Outcome, tries: int, age: timedelta) -> timedelta | None:
    """The wait after that many failed tries. None once it is time to give up."""
    if outcome.kind != "retry" or (age >= GIVE_UP_AFTER and tries >= MIN_TRIES):
        return None
    # Spread out, so that those which failed together do not come back together.
    backoff = min(FIRST_DELAY * (1 << min(tries - 1, 30)), MAX_DELAY) * random.uniform(0.8, 1)
    return min(max(backoff, timedelta(seconds=outcome.wait_seconds)), MAX_DELAY)
