"""Passes a reply's text on to the user while the model is still writing it."""

from collections.abc import Callable


class LiveText:
    def __init__(self, send: Callable[[str | None], None]) -> None:
        """`send` takes more text, or None to take back all that was sent."""
        self._send = send
        self._sent = ""

    def show(self, text: str) -> None:
        text = text.replace("\0", "")
        if not text.startswith(self._sent):
            self.clear()
        # Later pieces are longer, so that no reply uses up the events that a run retains.
        if len(text) - len(self._sent) > len(self._sent) // 20:
            self._send(text[len(self._sent) :])
            self._sent = text

    def clear(self) -> None:
        if self._sent:
            self._send(None)
            self._sent = ""
