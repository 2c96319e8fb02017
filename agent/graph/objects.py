"""Agent objects: the clients, models and constants that nodes share."""

import sys
import threading
from collections.abc import Callable
from typing import Any


class AgentObject:
    def __init__(self, name: str, build: Callable[[], Any], streams: bool) -> None:
        self.name, self.streams = name, streams
        self._build, self._building = build, threading.Lock()
        self._built: list[Any] = []

    def get(self) -> Any:
        """A builder that raises is called again the next time."""
        with self._building:
            if not self._built:
                self._built.append(self._build())
        return self._built[0]


def is_from_pydantic_ai(value: Any) -> bool:
    """Without importing it, which takes a second that agents with no model should not pay."""
    models, agents = sys.modules.get("pydantic_ai.models"), sys.modules.get("pydantic_ai.agent")
    return isinstance(value, (getattr(models, "Model", ()), getattr(agents, "Agent", ())))
