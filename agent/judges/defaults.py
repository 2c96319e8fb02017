"""The evaluators of an experiment whose author has not chosen any."""

from agent.builder.evaluators import MeetsExpectations
from agent.builder.service_types import AGENT_NAME
from agent.evaluation.bindings import bound_to
from agent.experiments.models import DatasetRow
from agent.judges.equals_expected import EqualsExpected


def default_evaluators(agent: str, has_expectations: bool) -> list[str]:
    if has_expectations:
        return [(MeetsExpectations if agent == AGENT_NAME else EqualsExpected).component_id]
    return list(bound_to(agent))


def evaluators_for(dataset: DatasetRow) -> list[str]:
    expected = dataset.examples.values_list("expected", flat=True).iterator()
    return default_evaluators(dataset.agent, any(each is not None for each in expected))
