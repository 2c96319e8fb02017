"""What a node's function is given."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any
from uuid import UUID

from agent.graph.errors import AttemptEnded, GraphError, NodeError
from agent.graph.ledger import Ledger, open_ledger
from agent.graph.models import HumanInput, JournalEntry, Task
from agent.graph.values import NestedOp, NestedOpType, as_json, as_text


@contextmanager
def fenced(task: Task) -> Iterator[Ledger]:
    """The run's ledger, if this attempt still owns the task. Otherwise the attempt ends here."""
    with open_ledger(task.run_id) as ledger:
        require_ownership(task)
        yield ledger


def require_ownership(task: Task) -> None:
    if not Task.objects.filter(id=task.id, attempt=task.attempt).exists():
        raise AttemptEnded


class AgentNode:
    """A node's function runs again from its top after a crash, and after each wait for a person.

    What it did through this object is then not done twice, so long as it makes the same calls in the same order.
    Any other side effect belongs in `once`.
    """

    def __init__(self, task: Task, targets: tuple[str, ...], *, is_replay: bool) -> None:
        self._task = task
        self._targets = targets
        self._journal = list(task.journal.order_by("position")) if is_replay else []
        self._position = 0
        self._inside_once = False
        self._emits: list[tuple[str, list[Any]]] = []
        self._results: list[Any] = []

    @property
    def run_id(self) -> UUID:
        return self._task.run_id

    def get_metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = deepcopy(self._task.run.metadata)
        return metadata

    def emit(self, node: str, *args: Any) -> None:
        """Calls `node` once this function has returned. Several emits run in parallel."""
        if node not in self._targets:
            raise GraphError(f"The node {self._task.node!r} cannot emit to {node!r}, which is not in its `to`.")
        self._emits.append((node, as_json(args)))

    def result(self, value: Any) -> None:
        """Ends the run with `value` once this function has returned. The first result wins."""
        self._results.append(as_json(value))

    def stream_chunk(self, chunk: Any) -> None:
        self._record("stream_chunk", lambda ledger: ledger.add_chunk(chunk))

    def record_nested_op(
        self,
        nested_op_type: NestedOpType,
        start_time_millis: int,
        finish_time_millis: int,
        info: Mapping[str, Any],
    ) -> None:
        operation = NestedOp(
            type=NestedOpType(nested_op_type),
            start_time_millis=start_time_millis,
            finish_time_millis=finish_time_millis,
            info=as_json({key: as_text(value) if isinstance(value, str) else value for key, value in info.items()}),
        )
        self._record("record_nested_op", lambda ledger: ledger.add_nested_op(self._task, operation))

    def once(self, key: str, fn: Callable[[], Any]) -> Any:
        """The result of `fn`, as JSON. Once that is recorded, `fn` is not called again; a crash before repeats it."""
        action = f"once {key}"
        if entry := self._replayed(action):
            return entry.value
        was_inside, self._inside_once = self._inside_once, True
        try:
            value = as_json(fn())
        finally:
            self._inside_once = was_inside
        return self._record(action, lambda ledger: value)

    def get_human_input(self, prompt: str, *, chunk: Any = None) -> str:
        """A person's answer. No thread waits for it: the function is left here, and run again when it has come.

        `chunk` is streamed in the transaction that opens the request, so whoever reads it can answer at once.
        """
        if self._inside_once:
            raise GraphError("get_human_input cannot be called inside `once`, which would run again after the wait.")
        if entry := self._replayed("get_human_input"):
            return HumanInput.objects.get(id=str(entry.value)).answer

        def ask(ledger: Ledger) -> str:
            request = HumanInput.objects.create(task=self._task, prompt=as_text(prompt))
            if chunk is not None:
                ledger.add_chunk(chunk)
            ledger.set_aside(self._task, Task.Status.WAITING)
            ledger.settle()
            return str(request.id)

        self._record("get_human_input", ask)
        raise AttemptEnded

    def stop_if_ended(self) -> None:
        """Leaves the function if the run was cancelled, timed out or taken over. Call it now and then in long work."""
        require_ownership(self._task)

    def _replayed(self, action: str) -> JournalEntry | None:
        if self._inside_once or self._position >= len(self._journal):
            return None
        entry = self._journal[self._position]
        if entry.action != action:
            raise NodeError(
                f"The node {self._task.node!r} took another path when it ran again: it called {action} "
                f"where it had called {entry.action}.",
                code="REPLAY_DIVERGED",
            )
        self._position += 1
        return entry

    def _record(self, action: str, write: Callable[[Ledger], Any]) -> Any:
        if entry := self._replayed(action):
            return entry.value
        with fenced(self._task) as ledger:
            value = write(ledger)
            # A replay skips a `once` block whole, so what happens inside it has no place in the journal.
            if not self._inside_once:
                JournalEntry.objects.create(task=self._task, position=self._position, action=action, value=value)
        self._position += not self._inside_once
        return value
