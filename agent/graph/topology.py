"""Defines agents: their nodes, the edges between them, and their hooks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import ConfigDict, validate_call

from agent.graph.errors import GraphError

F = TypeVar("F", bound=Callable[..., Any])

_agents: dict[str, "Agent"] = {}
_periodic_jobs: dict[str, "PeriodicJob"] = {}


@dataclass(frozen=True)
class Node:
    #: Turns stored JSON arguments back into the types that the function's annotations name.
    call: Callable[..., Any]
    targets: tuple[str, ...]


@dataclass(frozen=True)
class PeriodicJob:
    cron: str
    call: Callable[[], None]


@dataclass(eq=False)
class Agent:
    """A graph of nodes. Each hook runs inside the transaction that records what it is told of."""

    name: str
    max_steps: int
    nodes: dict[str, Node] = field(default_factory=dict)
    hooks: dict[str, Callable[..., Any]] = field(default_factory=dict)

    def node(self, name: str, *, to: Sequence[str] = ()) -> Callable[[F], F]:
        """Declares a node that may emit to the nodes in `to`. The first one declared is the entry."""

        def declare(function: F) -> F:
            if name in self.nodes:
                raise GraphError(f"The agent {self.name!r} already has a node named {name!r}.")
            call = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)
            self.nodes[name] = Node(call, (to,) if isinstance(to, str) else tuple(to))
            return function

        return declare

    def on_start(self, hook: F) -> F:
        """`hook(run)`. If it raises, the run is not started."""
        return self._hook("start", hook)

    def on_chunk(self, hook: F) -> F:
        """`hook(run, chunk)`. If it raises, the chunk is not streamed and the error goes to whoever sent it."""
        return self._hook("chunk", hook)

    def on_nested_op(self, hook: F) -> F:
        """`hook(run, operation)`. If it raises, the operation is not recorded and the error goes to the node."""
        return self._hook("nested_op", hook)

    def on_finish(self, hook: F) -> F:
        """`hook(run)`, once, however the run ends. If it raises, its writes are undone and the run is FAILED."""
        return self._hook("finish", hook)

    def call_hook(self, name: str, *args: Any) -> None:
        if name in self.hooks:
            self.hooks[name](*args)

    def check(self) -> None:
        if not self.nodes:
            raise GraphError(f"The agent {self.name!r} has no nodes.")
        for name, node in self.nodes.items():
            if unknown := [target for target in node.targets if target not in self.nodes]:
                raise GraphError(f"The node {name!r} of {self.name!r} leads to {unknown[0]!r}, which is not a node.")

    def _hook(self, name: str, hook: F) -> F:
        if name in self.hooks:
            raise GraphError(f"The agent {self.name!r} already has an on_{name} hook.")
        self.hooks[name] = hook
        return hook


class Topology:
    """Make one in the `agents.py` of an installed app. Every process then knows the agents declared on it."""

    def new_agent(self, name: str, *, max_steps: int = 1000) -> Agent:
        """`max_steps` bounds the node calls in one run, so that a cycle cannot go on for ever."""
        if name in _agents:
            raise GraphError(f"There is already an agent named {name!r}.")
        _agents[name] = Agent(name, max_steps)
        return _agents[name]

    def periodic(self, name: str, *, cron: str) -> Callable[[F], F]:
        """Declares a function that one of the workers calls on a cron schedule."""

        def declare(function: F) -> F:
            if name in _periodic_jobs:
                raise GraphError(f"There is already a periodic job named {name!r}.")
            _periodic_jobs[name] = PeriodicJob(cron, function)
            return function

        return declare


def find_agent(name: str) -> Agent | None:
    return _agents.get(name)


def periodic_jobs() -> dict[str, PeriodicJob]:
    return dict(_periodic_jobs)


def check_agents() -> None:
    for agent in _agents.values():
        agent.check()
