"""What a tool is, and who calls it. Nothing here knows the SDK."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, get_type_hints

from pydantic import Field, StrictInt

from agent.builder.planners.language_model.schemas import schema_of
from agent.mcp.answers import Json
from agent.mcp.outline import Outline
from dynmodel.conf import get_settings
from dynmodel.errors import InvalidArgumentError, NotFoundError
from dynmodel.http.bodies import validated
from dynmodel.http.disconnects import client_gone
from dynmodel.http.query_limits import limited_queries
from dynmodel.records import Records
from dynmodel.records.access import Access
from dynmodel.schema import Entity
from dynmodel.schema.document import Action, Part
from dynmodel.schema.names import quote, suggest
from dynmodel.storage.state import current_state

SOURCE = "mcp"

EntityName = Annotated[str, Field(description="An entity's name, as describe_model gives it.")]
PageNumber = Annotated[StrictInt, Field(ge=1, description="From 1. An answer's `next` has the values to go on with.")]


@dataclass(frozen=True, kw_only=True)
class Caller:
    """For one request."""

    user: Any
    absolute_url: Callable[[str], str]

    @cached_property
    def access(self) -> Access:
        return Access(self.user, current_state())

    def may_somewhere(self, *actions: Action) -> bool:
        # The blank entity stands for those to come. A client keeps its list of tools, and is not told of a publish.
        entities = (Entity(name=""), *self.access.state.document.entities)
        return any(self.access.may(action, entity) for entity in entities for action in actions)

    def door(self, entity: str) -> Records:
        if entity not in self.access.state.classes:
            hint = suggest(entity, Outline(self.access).entities)
            raise NotFoundError(f"No entity named {quote(entity)} is published.{hint} describe_model lists them.")
        return Records(entity, self.user, source=SOURCE)


@dataclass(frozen=True, kw_only=True)
class Tool:
    """The function gives the name, the description, and by the type of `arguments` the input schema."""

    function: Callable[[Caller, Any], Json]
    title: str
    #: Whether to list it. The permissions themselves are checked by what the function calls.
    is_for: Callable[[Caller], bool]
    read_only: bool = False
    destructive: bool = False
    idempotent: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split())

    @cached_property
    def _shape(self) -> type[Part]:
        shape: type[Part] = get_type_hints(self.function)["arguments"]
        return shape

    def schema(self) -> Json:
        return schema_of(self._shape)

    def call(self, caller: Caller, arguments: Any) -> Json:
        """Raises DynmodelError."""
        known = self._shape.model_fields
        if unknown := [name for name in arguments if name not in known]:
            raise InvalidArgumentError(f"{self.name} has no argument {quote(unknown[0])}.{suggest(unknown[0], known)}")
        return self.function(caller, validated(self._shape, arguments))


def read_limit() -> AbstractContextManager[None]:
    """What the middleware does for a GET. Every message of the protocol is a POST."""
    return limited_queries(get_settings().read_timeout_seconds, client_gone.get())


@contextmanager
def advising(advice: str) -> Iterator[None]:
    """Adds to the refusal of a bad argument where to learn better."""
    try:
        yield
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{error.message} {advice}", fields=error.fields) from None
