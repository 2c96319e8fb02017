"""A durable runtime for agents that are graphs of plain functions. A run survives the death of any process."""

from agent.graph.client import AgentClient
from agent.graph.errors import ChunkGapError, GraphError, InputUnavailableError, NodeError, UnknownRunError
from agent.graph.ledger import RunContext
from agent.graph.node import AgentNode
from agent.graph.topology import Agent, Topology
from agent.graph.values import Chunk, NestedOp, NestedOpType, PendingInput, RunState, RunStatus

__all__ = [
    "Agent",
    "AgentClient",
    "AgentNode",
    "Chunk",
    "ChunkGapError",
    "GraphError",
    "InputUnavailableError",
    "NestedOp",
    "NestedOpType",
    "NodeError",
    "PendingInput",
    "RunContext",
    "RunState",
    "RunStatus",
    "Topology",
    "UnknownRunError",
]
