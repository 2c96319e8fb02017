"""The routes for the model and for its data."""

__all__: list[str] = []
