"""A durable runtime for agents that are graphs of plain functions. A run survives the death of any process."""

from typing import Any

from agent.graph import registry
from agent.graph.aggregators import Aggregator
from agent.graph.client import AgentClient, find_run
from agent.graph.definition import Agent
from agent.graph.detached import DetachedNode
from agent.graph.engine.ledger import RunContext
from agent.graph.engine.retention import RUN_MODEL
from agent.graph.engine.streaming import ChunkStream
from agent.graph.errors import (
    ChunkGapError,
    ForkRefusedError,
    GraphError,
    InputTimeoutError,
    InputUnavailableError,
    NodeError,
    RunFailedError,
    StoreTypeError,
    UnknownRunError,
)
from agent.graph.node import AgentNode
from agent.graph.results import Chunk, Fork, NestedOp, NestedOpType, PendingInput, RunState, RunStatus, RunSummary, Step
from agent.graph.stores import ALL, DocumentStore, KeyValueStore, PathStore
from agent.graph.subagents import SubagentClient
from agent.graph.topology import Topology

__all__ = [
    "ALL",
    "RUN_MODEL",
    "Agent",
    "AgentClient",
    "AgentNode",
    "Aggregator",
    "Chunk",
    "ChunkGapError",
    "ChunkStream",
    "DetachedNode",
    "DocumentStore",
    "Fork",
    "ForkRefusedError",
    "GraphError",
    "InputTimeoutError",
    "InputUnavailableError",
    "KeyValueStore",
    "NestedOp",
    "NestedOpType",
    "NodeError",
    "PathStore",
    "PendingInput",
    "RunContext",
    "RunFailedError",
    "RunState",
    "RunStatus",
    "RunSummary",
    "Step",
    "StoreTypeError",
    "SubagentClient",
    "Topology",
    "UnknownRunError",
    "agent_names",
    "find_run",
    "get_store",
]


def agent_names() -> list[str]:
    return sorted(registry.agents.keys() - registry.internal_names())


def get_store(name: str) -> Any:
    """A store, for code outside the nodes. A node uses its own `get_store`, whose writes a replay does not repeat."""
    return registry.stores[name].open(None)
