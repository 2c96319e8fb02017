"""What datasets and experiments take and return."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt, StrictStr

from agent.evaluation import Outcome
from agent.graph.encoding import as_json
from dynmodel.http.bodies import Body
from dynmodel.schema.parsing import storable

MAX_EXAMPLES = 10_000
#: Examples times variants. They are copied in one transaction, for which SQLite's other writers wait.
MAX_TRIALS = 20_000
MAX_VARIANTS = 10
MAX_EVALUATORS = 10
MAX_PARALLELISM = 32
DEFAULT_PARALLELISM = 4
MAX_TIMEOUT_SECONDS = 86_400


def _label(text: str) -> str:
    if not text.isprintable() or not text.strip():
        raise ValueError("Expected one line of text.")
    return text


Label = Annotated[StrictStr, Field(min_length=1, max_length=100), AfterValidator(_label)]
#: It goes into addresses.
DatasetName = Annotated[StrictStr, Field(max_length=100, pattern=r"^\w[\w.-]*$")]
Description = Annotated[StrictStr, Field(max_length=2000), AfterValidator(storable)]
_Stored = AfterValidator(as_json)
#: Text, an object for a question with a schema, or null to let the question time out.
Answer = StrictStr | dict[str, Any] | None
#: In the order of the questions, or by their prompts.
Answers = list[Answer] | dict[str, Answer]


class NewDataset(Body):
    name: DatasetName
    agent: Label
    description: Description = ""


class Example(Body):
    name: Label | None = None
    args: Annotated[list[Any], _Stored]
    expected: Annotated[Any, _Stored] = None
    answers: Annotated[Answers, _Stored] = []


class Variant(Body):
    name: Label
    metadata: Annotated[dict[str, Any], _Stored] = {}


class EvaluatorChoice(Body):
    evaluator: Label
    #: The evaluator finds them in its context.
    attributes: Annotated[dict[str, Any], _Stored] = {}


class NewExperiment(Body):
    dataset: DatasetName
    evaluators: Annotated[list[Label | EvaluatorChoice], Field(max_length=MAX_EVALUATORS)] = []
    variants: Annotated[list[Variant], Field(min_length=1, max_length=MAX_VARIANTS)] = [Variant(name="default")]
    description: Description = ""
    #: How many examples are run or judged at once.
    parallelism: Annotated[StrictInt, Field(ge=1, le=MAX_PARALLELISM)] = DEFAULT_PARALLELISM
    #: For each run.
    timeout_seconds: Annotated[float, Field(gt=0, le=MAX_TIMEOUT_SECONDS)] | None = None


class ExperimentStatus(StrEnum):
    RUNNING = "RUNNING"
    FINISHED = "FINISHED"


class TrialStatus(StrEnum):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    JUDGING = "JUDGING"
    #: It has a result, which may be that its run failed.
    DONE = "DONE"
    #: It was given up, and counts for nothing.
    CANCELLED = "CANCELLED"


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class DatasetRecord(Value):
    name: str
    agent: str
    description: str
    examples: int
    created_at: datetime


class ExampleRecord(Value):
    id: int
    name: str
    args: list[Any]
    expected: Any
    answers: Answers
    #: The run that it was made from, which may have been pruned.
    run_id: UUID | None
    #: Whether that run used records. Only those who may read the run then see the example.
    private: bool
    created_at: datetime


class Verdict(Value):
    """What one evaluator made of one run."""

    evaluator: str
    evaluation_id: UUID | None = None
    outcome: Outcome
    passed: bool | None = None
    score: float | None = None
    label: str | None = None
    #: That of the verdict, or why there is none.
    explanation: str | None = None


class Trial(Value):
    """One example, as it was when the experiment started, under one variant."""

    example: str
    variant: str
    status: TrialStatus
    args: list[Any]
    expected: Any
    answers: Answers
    run_id: UUID | None
    output: Any
    error: str | None
    error_code: str | None
    passed: bool | None
    #: The mean of its evaluators' scores.
    score: float | None
    verdicts: list[Verdict]
    latency_millis: int | None
    model_calls: int
    input_tokens: int
    output_tokens: int
    #: Whether its values have been erased together with a record.
    erased: bool


class VariantSummary(Value):
    name: str
    metadata: dict[str, Any]
    #: The examples that have a result, those of them that passed, and those whose run failed.
    runs: int
    passed: int
    errors: int
    pass_rate: float | None
    #: The ends of its 95% Wilson interval.
    pass_rate_low: float | None
    pass_rate_high: float | None
    #: The mean over the `scored` examples.
    score: float | None
    scored: int
    median_latency_millis: float | None
    p95_latency_millis: float | None
    model_calls: int
    input_tokens: int
    output_tokens: int


class ExperimentRecord(Value):
    id: UUID
    dataset: str
    agent: str
    description: str
    status: ExperimentStatus
    cancelled: bool
    evaluators: list[EvaluatorChoice]
    parallelism: int
    #: Examples times variants, and how many of those have a result.
    total: int
    done: int
    variants: list[VariantSummary]
    created_at: datetime
    finished_at: datetime | None
