"""The builder page, and the admin's screens for drafts."""

from agent.admin import drafts  # noqa: F401

__all__: list[str] = []
