"""What a reader may ask beyond filters: `where`, `expand`, `fields` and summaries."""

__all__: list[str] = []
