from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from agent.graph import NodeError
from agent.graph.parameters import problems

T = TypeVar("T", bound="Options")


class Options(BaseModel):
    """A misspelt option must not pass for none."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class OptionsError(NodeError, ValueError):
    """Fails an evaluation with no retry, and refuses an experiment."""


def read_options(shape: type[T], given: Mapping[str, Any]) -> T:
    """Raises OptionsError."""
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        raise OptionsError(f"The evaluator's options are wrong. {problems(error)}") from None
