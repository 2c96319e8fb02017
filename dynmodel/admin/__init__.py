"""The admin's screens for entities and versions."""

from dynmodel.admin import versions  # noqa: F401

__all__: list[str] = []
