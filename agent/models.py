from agent.automations.models import Delivery, Schedule  # noqa: F401
from agent.builder.models import BuilderRun, ConversationSession, Draft, RunDocuments  # noqa: F401
from agent.evaluation.models import EvaluationRow, ReviewRow  # noqa: F401
from agent.experiments.models import DatasetRow, ExampleRow, ExperimentRow, TrialRow  # noqa: F401
from agent.graph.models import HumanInput, Run, StoreEntry, Task  # noqa: F401

#: The rows are ours to change. Runs and evaluations are read through their clients.
__all__: list[str] = []
