"""The planners. The settings choose between two of them; nothing else in the builder knows which it has."""

from typing import Any

from agent.builder.planners.commands import CommandPlanner
from agent.builder.planners.given import GivenPlan
from agent.builder.planners.interface import Planner, RequestContext
from agent.builder.planners.language_model import LanguageModelPlanner
from agent.connected_model import language_model_settings, with_model

__all__ = ["Planner", "get_planner"]


def get_planner(llm: str | None = None) -> Planner:
    """`llm` names a language model to use in place of the configured one."""
    settings = language_model_settings()
    if llm:
        settings = with_model(settings, llm)
    return LanguageModelPlanner(settings) if settings.llm else CommandPlanner()


def planner_for(context: Any) -> Planner:
    """The planner of the run that has stored this context."""
    stored = RequestContext.model_validate(context)
    return GivenPlan(stored.proposal) if stored.proposal else get_planner(stored.llm)
