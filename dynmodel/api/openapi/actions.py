"""How a viewset tells the OpenAPI document what its actions take and give. The paths come from the URLconf."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from dynmodel.http.paging import DEFAULT_SIZE, MAX_SIZE
from dynmodel.records.idempotency.keys import KEY_LIFETIME_HOURS, MAX_KEY_LENGTH


@dataclass(frozen=True)
class Parameter:
    name: str
    shape: Any
    description: str = ""
    #: `query` or `header`.
    place: str = "query"
    required: bool = False


@dataclass(frozen=True)
class Header:
    """One that an answer has, unless the request is refused."""

    name: str
    schema: Mapping[str, Any]
    description: str


@dataclass(frozen=True)
class Content:
    """A body that is not JSON, or not only that: a shape for each media type."""

    shapes: Mapping[str, Any]


@dataclass(frozen=True)
class Action:
    """A shape is a type that Pydantic knows, a JSON schema, or `Content`. None stands for no body."""

    #: Its `operationId`, from which generated clients name their methods.
    name: str
    summary: str
    #: By status.
    answers: Mapping[int, Any]
    body: Any = None
    parameters: Sequence[Parameter] = ()
    #: The codes of its own refusals, beside those that any route may give.
    refusals: Sequence[str] = ()
    #: The shapes of those parts of the address that its URL pattern does not tell.
    path: Mapping[str, Any] = field(default_factory=dict)
    headers: Sequence[Header] = ()


PAGING = (
    Parameter("page", Annotated[int, Field(ge=1, json_schema_extra={"default": 1})]),
    Parameter("size", Annotated[int, Field(ge=1, le=MAX_SIZE, json_schema_extra={"default": DEFAULT_SIZE})]),
)
DRY_RUN = Parameter("dry_run", {"type": "boolean"}, "Checks the write and answers as it would, but stores nothing.")
IDEMPOTENCY_KEY = Parameter(
    "Idempotency-Key",
    {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH},
    f"For {KEY_LIFETIME_HOURS} hours, a repeat of the request with this key gets the first answer and does nothing.",
    "header",
)
BINARY = {"type": "string", "format": "binary"}
CHANGE_SET = Header(
    "Change-Set",
    {"type": "string", "format": "uuid"},
    "The id under which the change log has this write. A dry run has none.",
)
ETAG = Header("ETag", {"type": "string"}, "The state of the record, for `If-Match`.")

#: By viewset and action: its heading in the document, and its description.
described: dict[tuple[type[Any], str], tuple[str, Action]] = {}


def describe(viewset: type[Any], heading: str, /, **actions: Action) -> None:
    """Each keyword is the name of one of the viewset's methods."""
    for name, action in actions.items():
        described[viewset, name] = heading, action
