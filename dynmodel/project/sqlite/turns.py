import threading
from collections import deque


class Turns:
    """A lock that goes to whoever has waited longest."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        #: The first one has the turn.
        self._line: deque[threading.Event] = deque()

    def take(self, seconds: float) -> threading.Event | None:
        """The ticket to give back, or None if the turn did not come in time."""
        ticket, has_come = threading.Event(), False
        with self._guard:
            self._line.append(ticket)
            self._line[0].set()
        try:
            has_come = ticket.wait(seconds)
        finally:
            if not has_come:
                self.give_back(ticket)
        return ticket if has_come else None

    def give_back(self, ticket: threading.Event) -> None:
        with self._guard:
            self._line.remove(ticket)
            if self._line:
                self._line[0].set()
