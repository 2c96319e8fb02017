"""The builder page, and the admin's screens for drafts, runs, questions, evaluations and stores."""

from agent.admin import drafts, evaluations, questions, runs, statistics, stores  # noqa: F401

__all__: list[str] = []
