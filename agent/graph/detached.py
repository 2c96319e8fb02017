"""A node that belongs to no run, for calling a node's code where nothing should be stored."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, NoReturn
from uuid import UUID, uuid4

from agent.graph import registry
from agent.graph.encoding import as_json
from agent.graph.errors import GraphError
from agent.graph.node import AgentNode, run_to_end
from agent.graph.results import NestedOp, NestedOpType


class DetachedNode(AgentNode):
    """Keeps in lists what it is told. `objects` stand in for the agent objects, stores, agents and entities."""

    def __init__(self, *, metadata: Mapping[str, Any] | None = None, objects: Mapping[str, Any] | None = None) -> None:
        self._id, self._metadata, self._objects = uuid4(), as_json(metadata or {}), dict(objects or {})
        self.emits: list[tuple[str, list[Any]]] = []
        self.results: list[Any] = []
        self.chunks: list[Any] = []
        self.nested_ops: list[NestedOp] = []

    @property
    def run_id(self) -> UUID:
        return self._id

    @property
    def in_experiment(self) -> bool:
        return False

    def get_metadata(self) -> dict[str, Any]:
        return deepcopy(dict(self._metadata))

    def emit(self, node: str, *args: Any) -> None:
        self.emits.append((node, as_json(args)))

    def result(self, value: Any) -> None:
        self.results.append(as_json(value))

    def records(self, entity: str) -> Any:
        return self._objects[entity] if entity in self._objects else registry.record_source.open(entity, None)

    def get_store(self, name: str) -> Any:
        return self._objects[name] if name in self._objects else registry.stores[name].open(None)

    def get_agent_object(self, name: str) -> Any:
        return self._objects[name] if name in self._objects else registry.objects[name].get()

    def expect_model_call(self) -> None:
        """It takes up no worker's slot."""

    def get_agent_client(self, agent_name: str) -> Any:
        return self._objects.get(agent_name) or _refuse(f"start {agent_name!r}, unless `objects` has a stand-in")

    def stream_chunk(self, chunk: Any) -> None:
        self.chunks.append(as_json(chunk))

    def record_nested_op(
        self,
        nested_op_type: NestedOpType | str,
        start_time_millis: int,
        finish_time_millis: int,
        info: Mapping[str, Any],
    ) -> None:
        times = {"start_time_millis": start_time_millis, "finish_time_millis": finish_time_millis}
        self.nested_ops.append(NestedOp(type=NestedOpType(nested_op_type), info=dict(info), **times))

    def once(self, key: str, fn: Callable[[], Any]) -> Any:
        return as_json(run_to_end(fn()))

    def when_done(self, fn: Callable[[], object]) -> None:
        fn()

    def get_human_input(self, prompt: str, **options: Any) -> Any:
        _refuse("wait for a person")

    def stop_if_ended(self) -> None:
        """It has no run that could end."""


def _refuse(what: str) -> NoReturn:
    raise GraphError(f"A node outside a run cannot {what}.")
