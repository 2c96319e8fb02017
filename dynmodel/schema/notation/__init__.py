"""Reads values as people write them. An import, a type change and a pasted cell all use these, so they agree."""
