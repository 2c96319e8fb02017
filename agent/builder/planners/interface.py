"""What a planner is told, and the things that it can say."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Protocol

from pydantic import AfterValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema, WithJsonSchema

from agent.builder.service_types import Plan
from agent.builder.undo.past import Past
from agent.graph import AgentNode
from dynmodel.schema import Attribute, Document, Entity, Operation
from dynmodel.schema.document import Part, Text
from dynmodel.schema.operations import MAX_OPERATIONS
from dynmodel.schema.record_queries import RecordQuery
from dynmodel.schema.sample_records.tables import SampleTable
from history.queries import Recollection
from history.results import Value

MAX_PROSE_LENGTH = 20_000
MAX_TITLE_LENGTH = 200


def _sized(limit: int, least: int = 1) -> AfterValidator:
    """Kept out of the JSON schema: a server that compiles the schema into a grammar unrolls every such limit."""

    def check(value: Sized) -> Sized:
        if not least <= len(value) <= limit:
            raise ValueError(f"Expected a length from {least} to {limit:,}.")
        return value

    return AfterValidator(check)


Prose = Annotated[Text, _sized(MAX_PROSE_LENGTH)]


class Proposal(Part):
    """Propose a change to the model."""

    kind: SkipJsonSchema[Literal["proposal"]] = "proposal"
    title: Prose
    summary: Prose
    operations: Annotated[tuple[Operation, ...], _sized(MAX_OPERATIONS, least=0)]
    samples: tuple[SampleTable, ...] = ()
    #: What was asked for and is not in the plan.
    left_out: Annotated[Text, _sized(MAX_PROSE_LENGTH, least=0)] = ""

    @model_validator(mode="before")
    @classmethod
    def _has_content(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("operations"):
            return data
        if not data.get("samples"):
            raise ValueError("A plan needs `operations`, or `samples`.")
        return {**data, "operations": ()}


class Undo(Part):
    """Offer to take back something in <recent_changes>."""

    kind: SkipJsonSchema[Literal["undo"]] = "undo"
    text: Prose
    target: Literal["edits", "version", "samples"]
    #: How many of the last edits, or else all. Which version to restore, or else the one before the live one.
    number: Annotated[int, Field(ge=0)] | None = None


class Question(Part):
    """Ask one question that must be settled before a plan can be made."""

    kind: SkipJsonSchema[Literal["question"]] = "question"
    question: Prose
    options: tuple[Prose, ...] = ()
    #: The request to come back to with the answer, if that is not the message at hand.
    request: SkipJsonSchema[Text] = ""


class Answer(Part):
    """Answer a question about the model, and change nothing."""

    kind: SkipJsonSchema[Literal["answer"]] = "answer"
    text: Prose


class Query(RecordQuery):
    """Show records, or figures about them. You never see the result."""

    kind: SkipJsonSchema[Literal["query"]] = "query"
    title: Annotated[Text, _sized(MAX_TITLE_LENGTH)]
    explanation: Annotated[Text, Field(max_length=MAX_PROSE_LENGTH), WithJsonSchema({"type": "string"})] = ""


class OutOfScope(Part):
    """Decline something that is not about the model, or that the operations cannot do."""

    kind: SkipJsonSchema[Literal["out_of_scope"]] = "out_of_scope"
    text: Prose


Reply = Annotated[Proposal | Undo | Question | Answer | Query | OutOfScope, Field(discriminator="kind")]


class AnsweredQuestion(Value):
    request: str
    question: str


class RequestContext(Value):
    #: In an experiment, the language model of the run's variant.
    llm: str | None = None
    #: Set when the message is the answer to this question.
    answered_question: AnsweredQuestion | None = None
    #: The last plan, for as long as nobody has carried it out, replaced it or cancelled it.
    unexecuted_plan: Plan | None = None
    #: A plan that came with the request, so that no planner is asked.
    proposal: Proposal | None = None
    #: The editor's last texts before the present one, oldest first.
    earlier_texts: tuple[str, ...] = ()


class Rejection(Value):
    proposal: Proposal | Query
    problems: tuple[str, ...]
    #: Whether the document was sound, and only the existing records stood in the way.
    about_rows: bool = False


class Rows(Protocol):
    def record_counts(self, entities: Sequence[Entity]) -> dict[str, int]: ...

    def distinct_values(self, entity: Entity, attribute: Attribute, limit: int) -> list[str]: ...


@dataclass(frozen=True, kw_only=True)
class PlanningRequest:
    text: str
    document: Document
    rows: Rows
    context: RequestContext
    earlier: Recollection = field(default_factory=Recollection)
    #: The conversation's last queries, oldest first. Their results are kept nowhere.
    earlier_queries: Sequence[Query] = ()
    #: Shows the user more of the reply's text, or with None takes back what was shown.
    send_text: Callable[[str | None], None] = lambda text: None
    #: This run's earlier proposals, with what was wrong with each.
    rejections: Sequence[Rejection] = ()
    past: Past = field(default_factory=Past)
    #: The sample records that the next publish would add, in the document's names.
    samples: Sequence[SampleTable] = ()


class PlannerError(Exception):
    """The planner has no reply. The message is shown to the user, so it says what to do and holds no secret."""

    def __init__(self, message: str, *, timed_out: bool = False) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class Planner(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def max_repairs(self) -> int:
        """How often a rejected proposal may be sent back."""

    def reply(self, request: PlanningRequest, node: AgentNode) -> Reply:
        """Raises PlannerError. `node` is for tracing, and for noticing that the run has ended."""
