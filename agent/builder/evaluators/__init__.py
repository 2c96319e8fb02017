"""The evaluators of the builder's runs."""

from agent.builder.evaluators import subject  # noqa: F401
from agent.builder.evaluators.draft_quality import DraftQuality
from agent.builder.evaluators.meets_expectations import MeetsExpectations
from agent.builder.evaluators.request_fidelity import RequestFidelity

__all__ = ["DraftQuality", "MeetsExpectations", "RequestFidelity"]
