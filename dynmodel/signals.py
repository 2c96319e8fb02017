"""Signals for the host project."""

from django.dispatch import Signal

__all__ = ["model_published"]

#: Sent after each publish and restore has committed, in the process that made it, with the new `version`.
model_published = Signal()
