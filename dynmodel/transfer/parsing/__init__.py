"""Reads cells as people write them. Detection and loading use these same parsers, so they cannot disagree."""
