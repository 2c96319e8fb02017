"""The planner that needs no language model. It understands a small grammar, and never guesses."""

from agent.builder.planners.commands.planner import CommandPlanner

__all__ = ["CommandPlanner"]
