"""Tries a language model's settings outside any run."""

import time
from typing import Any

from agent.builder.planners.interface import PlannerError
from agent.builder.planners.language_model.connection import Connection, Request
from agent.builder.planners.language_model.failures import ModelCallError, explain
from agent.builder.planners.language_model.prompt import instructions
from agent.builder.planners.language_model.replies import REPLIES, as_instructions
from dynmodel.conf import Settings

#: A local server may first have to load the model. A proxy commonly gives up after a minute.
PROBE_SECONDS = 50


class _Deadline:
    """Stands in for the node that a connection otherwise belongs to."""

    def __init__(self) -> None:
        self._end = time.monotonic() + PROBE_SECONDS

    def expect_model_call(self) -> None: ...

    def record_nested_op(self, *operation: Any) -> None: ...

    def stop_if_ended(self) -> None:
        if time.monotonic() > self._end:
            raise PlannerError(f"The language model did not answer within {PROBE_SECONDS} seconds.", timed_out=True)


def probe(settings: Settings) -> None:
    """Raises PlannerError. The request is as long as a planner's, so a context that is too small shows here."""
    request = Request(f"{instructions()}\n{as_instructions(REPLIES)}", "<request>\nSay hello in one word.\n</request>")
    try:
        Connection(settings, _Deadline()).send(request)
    except ModelCallError as error:
        raise explain(error.cause, settings) from None
