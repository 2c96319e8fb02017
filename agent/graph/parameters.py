"""Turns stored JSON arguments back into the types that a function's annotations name."""

import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from agent.graph.encoding import from_json
from agent.graph.errors import GraphError
from dynmodel.errors import InvalidArgumentError


class Parameters:
    """Those of `function` after its first `skip`. `owner` names it in messages."""

    def __init__(self, function: Callable[..., Any], owner: str, *, skip: int = 1) -> None:
        signature, self._owner = inspect.signature(function), owner
        try:
            signature.bind_partial(*[None] * skip)
        except TypeError:
            raise GraphError(f"{owner} must take the AgentNode as its first argument.") from None
        parameters = list(signature.parameters.values())
        own = [each for index, each in enumerate(parameters) if index >= skip or each.kind is each.VAR_POSITIONAL]
        self._signature = signature.replace(parameters=own)
        self._adapters = {each.name: self._adapter(function, each) for each in own}

    def takes(self, count: int) -> bool:
        try:
            self._signature.bind(*[None] * count)
        except TypeError:
            return False
        return True

    def positional(self) -> list[tuple[inspect.Parameter, TypeAdapter[Any]]]:
        """Those that a caller can give, in order, each with its type."""
        given = (each for each in self._signature.parameters.values() if each.kind <= each.VAR_POSITIONAL)
        return [(each, self._adapters[each.name]) for each in given]

    def parse(self, args: Sequence[Any]) -> list[Any]:
        """Raises InvalidArgumentError."""
        try:
            bound = self._signature.bind(*args)
        except TypeError as error:
            names = ", ".join(self._signature.parameters)
            raise InvalidArgumentError(f"{self._owner} takes ({names}): {error}.") from None
        parsed: list[Any] = []
        for name, given in bound.arguments.items():
            is_rest = self._signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
            try:
                parsed += (from_json(self._adapters[name], each) for each in (given if is_rest else [given]))
            except ValidationError as error:
                raise InvalidArgumentError(f"{self._owner} cannot take this as `{name}`: {problems(error)}") from None
        return parsed

    def _adapter(self, function: Callable[..., Any], parameter: inspect.Parameter) -> TypeAdapter[Any]:
        # One at a time, so that the annotation of the node itself may be imported for type checkers only.
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        holder: Any = SimpleNamespace(__annotations__={"it": annotation})
        try:
            namespace = getattr(inspect.unwrap(function), "__globals__", {})
            return TypeAdapter(get_type_hints(holder, namespace, include_extras=True)["it"])
        except (NameError, PydanticUserError) as error:
            cause = str(error).partition(". ")[0]
            raise GraphError(f"{self._owner} cannot get its `{parameter.name}` from JSON: {cause}.") from None


def problems(error: ValidationError) -> str:
    located = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:5])
    return " ".join(f"{place}: {message}." if place else f"{message}." for place, message in located)
