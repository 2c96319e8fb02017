"""What experiments need to know of an agent. A managed agent takes part only through an adapter of its own."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import pairwise
from json import loads
from typing import Any
from uuid import UUID

from agent.experiments.values import Answers, Example
from agent.graph import AgentClient, RunContext, RunState, RunStatus, agent_names, registry
from agent.graph.encoding import as_json
from agent.graph.forks.lineage import steps_behind
from agent.graph.models import HumanInput
from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import suggest

DEFAULT_TIMEOUT = timedelta(minutes=15)

by_agent: dict[str, "Adapter"] = {}


class Adapter:
    def __init__(self, agent: str) -> None:
        self.agent = agent

    def check_args(self, args: Sequence[Any]) -> None:
        """Raises InvalidArgumentError."""
        registry.agents[self.agent].entry.parameters.parse(as_json(args))

    def check_metadata(self, metadata: Mapping[str, Any]) -> None:
        """That of a variant. Raises InvalidArgumentError."""

    def timeout(self) -> timedelta:
        """A run with no limit could hold up its experiment for ever."""
        return registry.agents[self.agent].timeout or DEFAULT_TIMEOUT

    def start(self, args: Sequence[Any], metadata: Mapping[str, Any], timeout: timedelta, user: Any) -> UUID:
        """Called in a transaction, and inside `in_experiment`."""
        return AgentClient(self.agent).start(*args, metadata=metadata, timeout=timeout, user=user)

    def output_of(self, run: RunContext) -> Any:
        """What a trial keeps of its run, and shows."""
        return run.result

    def example_of(self, run: RunState) -> Example:
        """The example that repeats a run which has ended, and expects what it gave."""
        expected = run.result if run.status is RunStatus.SUCCEEDED else None
        return Example(args=run.args, expected=expected, answers=_answers_of(run.run_id))


def any_adapter(agent: str) -> Adapter:
    """Also for an agent that a deploy has removed."""
    return by_agent.get(agent) or Adapter(agent)


def adapter_of(agent: str) -> Adapter:
    """Raises InvalidArgumentError unless the agent can have datasets."""
    if agent not in registry.agents:
        problem = f"There is no agent {agent!r}.{suggest(agent, agent_names())}"
    elif agent in by_agent or not registry.is_managed(agent):
        return any_adapter(agent)
    else:
        problem = f"The agent {agent!r} is managed, so only its own code starts its runs."
    raise InvalidArgumentError.for_fields({"agent": [problem]})


def _answers_of(run_id: UUID) -> Answers:
    """By prompt if questions were open together, since those may come in another order next time."""
    rows = HumanInput.objects.filter(steps_behind(run_id)).order_by("asked_at")
    # A fork has copies of the answers that it kept.
    family = {(each.asked_at, each.prompt): each for each in rows}.values()
    # A question that the run's end closed was neither answered nor timed out.
    asked = [each for each in family if each.answer is not None or _timed_out(each)]
    answers = [loads(each.answer) if each.schema and each.answer else each.answer for each in asked]
    by_prompt = {each.prompt: answer for each, answer in zip(asked, answers, strict=True)}
    overlap = any(first.closed_at and first.closed_at > second.asked_at for first, second in pairwise(asked))
    return by_prompt if overlap and len(by_prompt) == len(asked) else answers


def _timed_out(request: HumanInput) -> bool:
    return bool(request.expires_at and request.closed_at and request.closed_at >= request.expires_at)
