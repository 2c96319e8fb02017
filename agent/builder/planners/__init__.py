"""The two planners. The settings choose between them; nothing else in the builder knows which it has."""

from agent.builder.planners.commands import CommandPlanner
from agent.builder.planners.interface import Planner
from agent.builder.planners.language_model import LanguageModelPlanner
from dynmodel.conf import get_settings

__all__ = ["Planner", "get_planner"]


def get_planner() -> Planner:
    settings = get_settings()
    return LanguageModelPlanner(settings) if settings.llm else CommandPlanner()
