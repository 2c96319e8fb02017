"""A worker's places, each for one attempt at a time.

Most tasks come to them through DBOS. One that is made in the worker's own process while it has little to do starts at
once, since the way through the queue takes longer than most runs. Its row is all that recovery needs.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID, uuid4

#: Above so many attempts a task goes to the queue, where it keeps its turn and any worker can take it.
_LITTLE_TO_DO = 4

_open: "Places | None" = None


class Places:
    def __init__(self, count: int, work: Callable[[UUID, UUID], None]) -> None:
        """`work` gets the ids of a task and of its attempt."""
        self._work, self._free, self._guard = work, threading.Semaphore(count), threading.Lock()
        #: Each is in the set from before its claim until after its last write.
        self.attempts: set[UUID] = set()
        #: The threads of those that did not come through the queue, with their runs.
        self.started_here: dict[threading.Thread, UUID] = {}

    def run(self, task_id: UUID) -> None:
        """In this thread, as soon as a place is free."""
        self._free.acquire()
        self.attempts.add(attempt := uuid4())
        self._occupy(task_id, attempt)

    def _occupy(self, task_id: UUID, attempt: UUID) -> None:
        try:
            self._work(task_id, attempt)
        finally:
            self.attempts.discard(attempt)
            self._free.release()
            with self._guard:
                self.started_here.pop(threading.current_thread(), None)

    @contextmanager
    def open_to_this_process(self) -> Iterator[None]:
        global _open
        _open = self
        try:
            yield
        finally:
            with self._guard:
                _open = None

    def _start(self, task_id: UUID, run_id: UUID) -> bool:
        with self._guard:
            if _open is not self or len(self.attempts) >= _LITTLE_TO_DO or not self._free.acquire(blocking=False):
                return False
            self.attempts.add(attempt := uuid4())
            thread = threading.Thread(target=self._occupy, args=(task_id, attempt), name="dynmodel-task", daemon=True)
            try:
                thread.start()
            except RuntimeError:
                self.attempts.discard(attempt)
                self._free.release()
                return False
            self.started_here[thread] = run_id
            return True


def start_here(task_id: UUID, run_id: UUID) -> bool:
    """Whether a worker in this process has taken the task."""
    places = _open
    return places is not None and places._start(task_id, run_id)


def linger(run_id: UUID, seconds: float) -> None:
    """Waits that long at most for a thread that was started here for the run, if there is one."""
    threads = dict(places.started_here) if (places := _open) else {}
    for thread, each in threads.items():
        if each == run_id and thread is not threading.current_thread():
            return thread.join(seconds)
    return None
