"""The expression language of formulas, fills and rules: from text to a checked tree. `storage.formulas` runs it."""

__all__: list[str] = []
