"""The builder's cases: their file, and what they expect. Nothing here reads or writes the database."""

__all__: list[str] = []
