"""A whole installation in one file, which either database can load. `docs/backups.md` describes the format."""

__all__: list[str] = []
