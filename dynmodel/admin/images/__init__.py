"""Thumbnails and previews on the record screens."""
