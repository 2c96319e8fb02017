"""An agent's definition: its nodes, the edges between them, and its hooks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, TypeVar

from agent.graph.aggregators import BUILT_IN, Aggregator
from agent.graph.errors import GraphError
from agent.graph.parameters import Parameters

F = TypeVar("F", bound=Callable[..., Any])
Metadata = Mapping[str, Any]
Retries = int | Callable[[Metadata], int]
Timeout = timedelta | Callable[[Metadata], timedelta | None] | None

MAX_NAME_LENGTH = 100
MAX_DURATION = timedelta(days=3650)
MAX_BACKOFF = timedelta(hours=1)
DEFAULT_BACKOFF = timedelta(seconds=1)


def require_name(name: Any, of: str) -> None:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise GraphError(f"The name of {of} is text of 1 to {MAX_NAME_LENGTH} characters, which {name!r:.200} is not.")


def require_duration(name: str, value: Any) -> None:
    if value is not None and not (isinstance(value, timedelta) and timedelta(0) <= value <= MAX_DURATION):
        raise GraphError(f"`{name}` is a timedelta from zero to ten years, which {value!r} is not.")


def require_count(name: str, value: Any, lowest: int) -> None:
    if not isinstance(value, int) or value < lowest:
        raise GraphError(f"`{name}` is a whole number of {lowest} or more, which {value!r} is not.")


@dataclass(frozen=True)
class Node:
    name: str
    function: Callable[..., Any]
    targets: tuple[str, ...]
    retries: Retries
    backoff: timedelta
    timeout: Timeout
    #: For an aggregation: the node whose emits it waits for, and how it folds what they send.
    opener: str | None = None
    aggregator: Aggregator | None = None

    def __post_init__(self) -> None:
        require_duration("backoff", self.backoff)
        if not callable(self.retries):
            require_count("retries", self.retries, 0)
        if not callable(self.timeout):
            require_duration("timeout", self.timeout)

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.function, f"The node {self.name!r}")

    def time_limit(self, metadata: Metadata) -> timedelta | None:
        return self.timeout(metadata) if callable(self.timeout) else self.timeout

    def retry_delay(self, failures: int, metadata: Metadata) -> timedelta | None:
        """How long to wait after that many failed tries. None once the retries are spent."""
        if failures > (self.retries(metadata) if callable(self.retries) else self.retries):
            return None
        seconds = self.backoff.total_seconds() * 2 ** min(failures - 1, 60)
        return timedelta(seconds=min(seconds, max(MAX_BACKOFF, self.backoff).total_seconds()))


@dataclass(eq=False)
class Agent:
    """A graph of nodes. Each hook runs inside the transaction that records what it is told of."""

    name: str
    max_steps: int
    timeout: timedelta | None = None
    managed: bool = False
    observed: bool = True
    nodes: dict[str, Node] = field(default_factory=dict)
    hooks: dict[str, Callable[..., Any]] = field(default_factory=dict)
    _checked: bool = False
    #: For an agent whose nodes run different code from run to run: the key of the metadata that says which.
    variant_key: str | None = None
    #: For our own plumbing, which keeps its outcomes itself: lists and statistics leave it out, and its runs go soon.
    internal: bool = False

    def node(
        self,
        name: str,
        *,
        to: Sequence[str] = (),
        retries: Retries = 0,
        backoff: timedelta = DEFAULT_BACKOFF,
        timeout: Timeout = None,
    ) -> Callable[[F], F]:
        """Declares a node that may emit to the nodes in `to`. The first one declared is the entry.

        `backoff` doubles with each retry, and `timeout` bounds one try. `retries` and `timeout` may be functions of
        the run's metadata.
        """
        return self._declare(name, to, retries, backoff, timeout)

    def aggregation(
        self,
        name: str,
        *,
        of: str,
        using: Literal["list", "sum", "merge"] | Aggregator = "list",
        to: Sequence[str] = (),
        retries: Retries = 0,
        backoff: timedelta = DEFAULT_BACKOFF,
        timeout: Timeout = None,
    ) -> Callable[[F], F]:
        """Declares a node that is called once for each call of the node `of`, when all that this led to is done.

        It gets what was emitted to it, folded. If it takes one more argument, that is what `of` returned.
        """
        aggregator = using if isinstance(using, Aggregator) else BUILT_IN.get(using)
        if aggregator is None:
            raise GraphError(f"`using` is an Aggregator or one of {', '.join(BUILT_IN)}, which {using!r} is not.")
        if other := self.aggregation_of(of):
            raise GraphError(f"The node {of!r} of {self.name!r} already has the aggregation {other.name!r}.")
        return self._declare(name, to, retries, backoff, timeout, of, aggregator)

    def on_start(self, hook: F) -> F:
        """`hook(run)`. If it raises, the run is not started."""
        return self._hook("start", hook)

    def on_chunk(self, hook: F) -> F:
        """`hook(run, chunk)`. If it raises, the chunk is not streamed and the error goes to whoever sent it."""
        return self._hook("chunk", hook)

    def on_nested_op(self, hook: F) -> F:
        """`hook(run, operation)`. If it raises, the operation is not recorded and the error goes to the node."""
        return self._hook("nested_op", hook)

    def on_queued(self, hook: F) -> F:
        """`hook(run)`, now and then while the run waits for its turn. If it raises, its writes are undone."""
        return self._hook("queued", hook)

    def on_finish(self, hook: F) -> F:
        """`hook(run)`, once, however the run ends. If it raises, its writes are undone and the run is FAILED."""
        return self._hook("finish", hook)

    @property
    def entry(self) -> Node:
        return next(iter(self.nodes.values()))

    def code_of(self, node: str, metadata: Metadata) -> tuple[str, str, str]:
        """Equal for the calls that run the same code."""
        return self.name, node, str(metadata.get(self.variant_key)) if self.variant_key else ""

    def aggregation_of(self, name: str) -> Node | None:
        return next((each for each in self.nodes.values() if each.opener == name), None)

    def check(self) -> None:
        """A node may lead to one that is declared after it, so this waits until all `agents.py` are imported."""
        if self._checked:
            return
        if not self.nodes:
            raise GraphError(f"The agent {self.name!r} has no nodes.")
        for node in self.nodes.values():
            if unknown := [name for name in (*node.targets, node.opener) if name and name not in self.nodes]:
                raise GraphError(f"The node {node.name!r} of {self.name!r} names {unknown[0]!r}, which is not a node.")
            if not any(map(node.parameters.takes, (1, 2))) and node.opener:
                raise GraphError(f"The aggregation {node.name!r} of {self.name!r} must take the gathered value.")
        if self.entry.opener:
            raise GraphError(f"The first node of {self.name!r} is its entry, and cannot be an aggregation.")
        self._check_nesting()
        self._checked = True

    def _check_nesting(self) -> None:
        """Follows every way through the graph, with the aggregations that are open on it."""
        seen: set[tuple[str, tuple[str, ...]]] = set()
        ways: list[tuple[str, tuple[str, ...]]] = [(self.entry.name, ())]
        while ways:
            if (way := ways.pop()) in seen:
                continue
            seen.add(way)
            name, inside = way
            if gatherer := self.aggregation_of(name):
                if gatherer.name in inside:
                    raise GraphError(f"In {self.name!r}, a way leads back to {name!r} without {gatherer.name!r}.")
                ways.append((gatherer.name, inside))
                inside += (gatherer.name,)
            for target in (self.nodes[each] for each in self.nodes[name].targets):
                if not target.opener:
                    ways.append((target.name, inside))
                elif inside[-1:] != (target.name,):
                    cause = f"inside {inside[-1]!r}" if target.name in inside else f"without {target.opener!r}"
                    raise GraphError(f"In {self.name!r}, {name!r} can emit to the aggregation {target.name!r} {cause}.")

    def _declare(self, name: str, to: Sequence[str], *options: Any) -> Callable[[F], F]:
        require_name(name, "a node")

        def declare(function: F) -> F:
            if name in self.nodes:
                raise GraphError(f"The agent {self.name!r} already has a node named {name!r}.")
            self.nodes[name] = Node(name, function, (to,) if isinstance(to, str) else tuple(to or ()), *options)
            self._checked = False
            return function

        return declare

    def _hook(self, name: str, hook: F) -> F:
        if name in self.hooks:
            raise GraphError(f"The agent {self.name!r} already has an on_{name} hook.")
        self.hooks[name] = hook
        return hook
