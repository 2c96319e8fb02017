"""Runs a write again when PostgreSQL has ended it to break a deadlock."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from dynmodel.errors import is_deadlock
from dynmodel.records.transactions import open_transaction

logger = logging.getLogger(__name__)

#: Each deadlock lets one of its transactions go on, so a write loses again only to yet another.
MAX_ATTEMPTS = 10

P = ParamSpec("P")
T = TypeVar("T")


def retry_deadlocks(write: Callable[P, T]) -> Callable[P, T]:
    """For a function that opens a `write_transaction`, and has no other effect until that ends.

    Inside another write it runs once, since the locks are then held by the outer one.
    """

    @wraps(write)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        for _attempt in range(0 if open_transaction() else MAX_ATTEMPTS - 1):
            try:
                return write(*args, **kwargs)
            except Exception as error:
                if not is_deadlock(error):
                    raise
                logger.info("A write to records ran into a deadlock, and starts again")
        return write(*args, **kwargs)

    return call
