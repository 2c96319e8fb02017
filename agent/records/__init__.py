"""Agents on records: what `node.records` gives, the inbox of questions, and erasure from runs."""

__all__: list[str] = []
