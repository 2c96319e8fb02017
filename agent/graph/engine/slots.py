"""A worker's slots, each for one attempt at a time. Nodes that call a language model have slots of their own.

Most tasks come through DBOS. Queueing takes longer than a short run, so an idle worker starts its own tasks directly.
After a crash, the task's row is enough to recover them.
"""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from uuid import UUID, uuid4

#: With so many slots of a kind in use, a task goes to the queue, where it keeps its turn and any worker can take it.
MAX_BUSY_FOR_DIRECT_START = 4

_current: "WorkerSlots | None" = None


class SlotKind(Enum):
    GENERAL = auto()
    MODEL = auto()
    #: For a node that limits by itself how many of its calls run at once. These have no count.
    OWN = auto()


class WorkerSlots:
    def __init__(self, count: int, work: Callable[[UUID, UUID], None]) -> None:
        """There are `count` slots of each kind. `work` gets the ids of a task and of its attempt."""
        self._count, self._work, self._changed = count, work, threading.Condition()
        self._starts_directly = False
        #: Each attempt is here from before its claim until after its last write.
        self._kinds: dict[UUID, SlotKind] = {}
        #: The threads at work, with their runs if they did not come through a queue.
        self.threads: dict[threading.Thread, UUID | None] = {}
        #: The nodes that this worker has seen calling a model.
        self._model_callers: set[Hashable] = set()

    @property
    def attempts(self) -> set[UUID]:
        with self._changed:
            return set(self._kinds)

    def run(self, task_id: UUID, kind: SlotKind) -> None:
        """Starts the task once a slot of that kind is free, and returns when it has left that slot."""
        with self._changed:
            self._changed.wait_for(lambda: self._busy(kind) < self._count)
            attempt = self._start(task_id, kind, None)
            self._changed.wait_for(lambda: self._kinds.get(attempt) is not kind)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Makes these the slots that the functions of this module work on."""
        global _current
        _current = self
        try:
            yield
        finally:
            _current = None

    @contextmanager
    def starting_directly(self) -> Iterator[None]:
        self._starts_directly = True
        try:
            yield
        finally:
            with self._changed:
                self._starts_directly = False

    def _busy(self, kind: SlotKind) -> int:
        return list(self._kinds.values()).count(kind)

    def _is_idle(self, kind: SlotKind) -> bool:
        return self._busy(kind) < min(self._count, MAX_BUSY_FOR_DIRECT_START)

    def _start(self, task_id: UUID, kind: SlotKind, run_id: UUID | None) -> UUID:
        attempt = uuid4()
        thread = threading.Thread(target=self._occupy, args=(task_id, attempt), name="dynmodel-task", daemon=True)
        thread.start()
        self._kinds[attempt], self.threads[thread] = kind, run_id
        return attempt

    def _occupy(self, task_id: UUID, attempt: UUID) -> None:
        # The starting thread holds the lock until it has entered the attempt.
        with self._changed:
            pass
        try:
            self._work(task_id, attempt)
        finally:
            with self._changed:
                del self._kinds[attempt], self.threads[threading.current_thread()]
                self._changed.notify_all()

    def _move_to_model_slot(self, attempt: UUID) -> None:
        if self._kinds.get(attempt) is SlotKind.GENERAL:
            self._kinds[attempt] = SlotKind.MODEL
            self._changed.notify_all()


def start_directly(task_id: UUID, run_id: UUID) -> bool:
    """Whether a worker in this process has taken the task."""
    if (slots := _current) is None:
        return False
    with slots._changed:
        if not (slots._starts_directly and slots._is_idle(SlotKind.GENERAL)):
            return False
        try:
            slots._start(task_id, SlotKind.GENERAL, run_id)
        except RuntimeError:
            return False
        return True


def note_model_call(attempt: UUID, caller: Hashable) -> None:
    """Frees the attempt's general slot, and remembers that `caller` calls models.

    The attempt gets a model slot even if none is free, since sending it to the queue now would repeat what its node
    has done so far. That happens only to the calls of a node that were under way before the first was noted.
    """
    if slots := _current:
        with slots._changed:
            slots._model_callers.add(caller)
            slots._move_to_model_slot(attempt)


def note_own_limit(attempt: UUID) -> None:
    """Frees the attempt's slot, and gives it none that others wait for."""
    if slots := _current:
        with slots._changed:
            if attempt in slots._kinds:
                slots._kinds[attempt] = SlotKind.OWN
                slots._changed.notify_all()


def may_call(attempt: UUID, caller: Hashable) -> bool:
    """Whether the attempt has, or now gets, the kind of slot that `caller` needs. If not, the task must be queued."""
    if (slots := _current) is None or caller not in slots._model_callers:
        return True
    with slots._changed:
        if slots._is_idle(SlotKind.MODEL):
            slots._move_to_model_slot(attempt)
        return slots._kinds.get(attempt) is not SlotKind.GENERAL


def wait_for_local_task(run_id: UUID, seconds: float) -> None:
    """Waits that long at most for a task of the run that was started directly, if there is one."""
    threads = dict(slots.threads) if (slots := _current) else {}
    for thread, each in threads.items():
        if each == run_id and thread is not threading.current_thread():
            return thread.join(seconds)
    return None
