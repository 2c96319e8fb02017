"""The builder page, and the admin's screens for drafts, runs, questions, evaluations, experiments and automations."""

from agent.admin import drafts, evaluations, questions, runs, statistics, stores  # noqa: F401
from agent.admin.automations import firings  # noqa: F401
from agent.admin.experiments import datasets, experiments  # noqa: F401
from agent.admin.inbox import screens  # noqa: F401

__all__: list[str] = []
