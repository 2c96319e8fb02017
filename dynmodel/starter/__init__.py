"""The example that an empty installation offers: a small rental business, with records."""

from dynmodel.starter.installing import install_starter, is_empty, starter_yaml

__all__ = ["install_starter", "is_empty", "starter_yaml"]
