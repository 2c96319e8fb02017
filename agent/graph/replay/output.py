"""What a node tells the world as it works: its chunks and its nested operations. A replay repeats neither."""

from collections.abc import Mapping
from typing import Any

from agent.graph.engine.attempt import fenced
from agent.graph.engine.ledger import Ledger
from agent.graph.models import ChunkRow, Task
from agent.graph.results import NestedOpType


class Reports:
    """Each method must be called within `Attempt.exclusively`."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._chunks, self._operations = 0, 0
        self._chunks_out = task.chunk_count
        self._earlier: dict[int | None, Any] = {}
        if task.chunk_count:
            rows = ChunkRow.objects.filter(run_id=task.run_id, step_id=task.id, index__lt=task.chunk_count)
            self._earlier = dict(rows.order_by("sequence").values_list("index", "value"))

    def stream(self, value: Any, ledger: Ledger | None = None) -> None:
        """Skips what an earlier attempt has streamed. Where this one differs from that, a reset comes first."""
        index = self._chunks
        if index >= self._chunks_out or self._earlier.get(index, value) != value:
            if ledger:
                self._add_chunk(ledger, value)
            else:
                with fenced(self._task) as own:
                    self._add_chunk(own, value)
            self._chunks_out = index + 1
        self._chunks = index + 1

    def as_first_streamed(self, value: Any) -> Any:
        """The earlier attempt's next chunk, if a deploy has only added keys to it. Otherwise `value`."""
        earlier = self._earlier.get(self._chunks, value)
        return earlier if self.has_surplus and _only_adds_keys(earlier, value) else value

    def _add_chunk(self, ledger: Ledger, value: Any) -> None:
        if self.has_surplus:
            ledger.reset_chunks(self._task, self._chunks)
        ledger.add_chunk(value, self._task, self._chunks)
        Task.objects.filter(id=self._task.id).update(chunk_count=self._chunks + 1)

    @property
    def has_surplus(self) -> bool:
        """Whether an earlier attempt streamed beyond this one."""
        return self._chunks < self._chunks_out

    def take_back_the_rest(self, ledger: Ledger) -> None:
        """As the attempt ends."""
        if self.has_surplus:
            ledger.reset_chunks(self._task, self._chunks)
            Task.objects.filter(id=self._task.id).update(chunk_count=self._chunks)

    def skip_operation(self) -> None:
        """For one that a tool has traced, where a replay does not run that tool."""
        self._operations += 1

    def trace(self, type: NestedOpType, start: int, finish: int, info: Mapping[str, Any], *, in_block: bool) -> None:
        """A block is either skipped whole or really runs again, so what happens inside one is not counted."""
        if in_block or self._operations >= self._task.operation_count:
            with fenced(self._task) as ledger:
                ledger.add_nested_op(self._task, type, start, finish, info)
                if not in_block:
                    Task.objects.filter(id=self._task.id).update(operation_count=self._operations + 1)
        self._operations += not in_block


def _only_adds_keys(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _only_adds_keys(item, new[key]) for key, item in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_only_adds_keys, old, new))
    return bool(old == new)
