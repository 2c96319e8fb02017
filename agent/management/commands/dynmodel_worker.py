import signal
import threading
from typing import Any

from agent.graph.worker import Worker
from agent.management.leaving import WorkerCommand

#: Python handles signals in the main thread, but does not wake it for one that the system gave to another thread.
_SIGNAL_SECONDS = 0.5


class Command(WorkerCommand):
    help = "Runs agents, and serves nothing."

    def handle(self, *args: Any, **options: Any) -> None:
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        with Worker(alone=True):
            self.settle()
            self.stdout.write("The worker is running. Ctrl-C stops it.")
            self.stdout.flush()
            while not stop.wait(_SIGNAL_SECONDS):
                pass
            self.stdout.write("The worker is stopping.")
            self.stdout.flush()
