"""Signals for the host project."""

from django.dispatch import Signal

__all__ = ["model_published", "record_changed"]

#: Sent after each publish and restore has committed, in the process that made it, with the new `version`.
model_published = Signal()
#: Sent for each logged change after its commit, in the process that made it, with the `change` as the feed gives it.
record_changed = Signal()
