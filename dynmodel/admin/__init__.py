"""The admin's screens for entities and versions."""

from dynmodel.admin import tokens, versions  # noqa: F401

__all__: list[str] = []
