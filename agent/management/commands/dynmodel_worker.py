import signal
import threading
from typing import Any

from agent.graph.worker import Worker
from agent.management.leaving import WorkerCommand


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
            stop.wait()
            self.stdout.write("The worker is stopping.")
            self.stdout.flush()
