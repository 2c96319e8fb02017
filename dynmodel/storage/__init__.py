"""Versions, and the tables and classes that carry them out."""

__all__: list[str] = []
