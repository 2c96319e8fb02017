"""Which evaluator judges which agent: the evaluators' own defaults, under DYNMODEL_EVALUATORS."""

from copy import deepcopy
from hashlib import sha256
from typing import Annotated, Any
from uuid import UUID

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agent.evaluation.evaluators import by_id
from agent.graph import RunStatus, agent_names
from agent.graph.parameters import problems
from dynmodel.conf import get_settings
from dynmodel.schema.names import suggest

ANY_AGENT = "*"


class Binding(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    enabled: bool = True
    sampling_ratio: Annotated[float, Field(ge=0, le=1)] = 1.0
    trigger_on_failure: bool = False
    config: dict[str, Any] = {}

    def triggers(self, evaluator: str, run_id: UUID, status: RunStatus) -> bool:
        """The sample depends on the ids alone, so asking again gives the same answer."""
        lot = int.from_bytes(sha256(f"{evaluator}/{run_id}".encode()).digest()[:6]) / 2**48
        is_judged = status is RunStatus.SUCCEEDED or (status is RunStatus.FAILED and self.trigger_on_failure)
        return is_judged and lot < self.sampling_ratio


class _Entry(Binding):
    """Its own keys are the defaults for its agents."""

    agents: dict[str, Binding] = {}


def binding_of(evaluator: str, agent: str) -> Binding:
    """An agent's own entry wins over `*`. With neither, the binding is not enabled, and still has its config."""
    try:
        entry = _Entry.model_validate(deepcopy(get_settings().evaluators.get(evaluator, {})))
    except ValidationError as error:
        raise ImproperlyConfigured(f"DYNMODEL_EVALUATORS: {evaluator}: {problems(error)}") from None
    own = entry.agents.get(agent) or entry.agents.get(ANY_AGENT)
    if own is None:
        own = Binding(enabled=bool({agent, ANY_AGENT} & set(getattr(by_id.get(evaluator), "default_agents", ()))))
    merged = {**entry.model_dump(exclude={"agents"}), **own.model_dump(exclude_unset=True)}
    merged |= {"enabled": entry.enabled and own.enabled, "config": entry.config | own.config}
    return Binding(**merged)


def bound_to(agent: str) -> dict[str, Binding]:
    return {name: binding for name in list(by_id) if (binding := binding_of(name, agent)).enabled}


def check_bindings() -> None:
    agents = [ANY_AGENT, *agent_names()]
    for name, evaluator in by_id.items():
        if isinstance(named := evaluator.default_agents, str) or not set(named) <= set(agents):
            raise ImproperlyConfigured(f"The default_agents of {name!r} must be a tuple of agents' names: {named!r}.")
    for name, entry in get_settings().evaluators.items():
        if name not in by_id:
            raise ImproperlyConfigured(
                f"DYNMODEL_EVALUATORS: No evaluator has the component_id {name!r}.{suggest(name, by_id)}"
            )
        binding_of(name, ANY_AGENT)
        for agent in entry.get("agents", ()):
            if agent not in agents:
                raise ImproperlyConfigured(
                    f"DYNMODEL_EVALUATORS: {name}: There is no agent {agent!r}.{suggest(agent, agents)}"
                )
