"""Tries a planner on a file of cases. Nothing here reads or writes the database."""

__all__: list[str] = []
