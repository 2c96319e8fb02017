"""Data that outlives a run. Every change is atomic across processes, and a node's is made exactly once."""

from agent.graph.stores.documents import DocumentStore
from agent.graph.stores.key_value import KeyValueStore
from agent.graph.stores.paths import ALL, PathStore

__all__ = ["ALL", "DocumentStore", "KeyValueStore", "PathStore"]
