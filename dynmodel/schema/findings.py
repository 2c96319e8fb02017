"""Findings: what is wrong with a document, or what publishing it would do to the rows."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from dynmodel.errors import DynmodelError
from dynmodel.schema.document import Attribute, Element, Entity, Path

MAX_FINDINGS = 100


class Severity(StrEnum):
    #: Blocks a publish.
    ERROR = "error"
    #: Blocks a publish until a person confirms it.
    CONFIRM = "confirm"
    ADVICE = "advice"


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True)

    #: The same for the same problem in every review, so that it can be confirmed.
    id: str
    code: str
    severity: Severity = Severity.ERROR
    #: Never quotes a record's values: those stay in `samples`, which no language model is shown.
    message: str
    entity: str | None = None
    attribute: str | None = None
    line: int | None = None
    rows: int | None = None
    samples: tuple[dict[str, Any], ...] | None = None
    #: The commonest texts that match no enum value or record, each with its `rows`. Record values, like `samples`.
    unmatched: tuple[dict[str, Any], ...] | None = None
    #: If it is a question: the key of the attribute that answers it, with the values to choose from.
    choices: dict[str, tuple[str, ...]] | None = None
    #: The uid of the element meant, and the key within it. With the text at hand, they give `line`.
    uid: str | None = Field(default=None, exclude=True)
    key: Path = Field(default=(), exclude=True)

    @classmethod
    def about(cls, subject: Sequence[Element], code: str, message: str, *key: str | int, **details: Any) -> "Finding":
        """A finding on the last element of `subject`, which lists it after its parent."""
        return cls(
            id=":".join(map(str, (code, subject[-1].uid or subject[-1].name, *key))),
            code=code,
            message=message,
            entity=next((element.name for element in subject if isinstance(element, Entity)), None),
            attribute=next((element.name for element in subject if isinstance(element, Attribute)), None),
            uid=subject[-1].uid,
            key=key,
            **details,
        )

    @model_serializer(mode="wrap")
    def _leave_out_empty_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if value is not None}


def with_severity(findings: Sequence[Finding], severity: Severity) -> list[Finding]:
    return [finding for finding in findings if finding.severity is severity]


class FindingsError(DynmodelError):
    """A refusal whose reasons are findings."""

    preamble: str

    def __init__(self, findings: Sequence[Finding]) -> None:
        first = findings[0]
        place = f"Line {first.line}: " if first.line else ""
        more = f" ({len(findings) - 1} more in the findings.)" if len(findings) > 1 else ""
        super().__init__(f"{self.preamble} {place}{first.message}{more}")
        self.findings = tuple(findings)

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "findings": [finding.model_dump(mode="json") for finding in self.findings]}


class ModelInvalidError(FindingsError):
    code = "MODEL_INVALID"
    preamble = "The model has errors."
