"""The planner that asks a language model. The model sees the schema and record counts, never a record's values."""

from agent.builder.planners.language_model.planner import LanguageModelPlanner

__all__ = ["LanguageModelPlanner"]
