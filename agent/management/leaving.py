import gc
import logging
import os
import sys
import threading

from django.db import connections

from dynmodel.management.installation import InstallationCommand

_LAST_WAIT_SECONDS = 2


class WorkerCommand(InstallationCommand):
    """Its process ends even if a node never returns. Python would wait for that thread, which can write no more."""

    def settle(self) -> None:
        """Once it has started. What is in memory by then stays for good, so the collector need not go through it."""
        connections.close_all()
        gc.freeze()
        # A page of records alone makes enough objects to set off Python's default several times.
        gc.set_threshold(10_000)

    def run_from_argv(self, argv: list[str]) -> None:
        status = 1
        try:
            super().run_from_argv(argv)
            status = 0
        except SystemExit as leaving:
            status = leaving.code if isinstance(leaving.code, int) else status
            raise
        finally:
            timer = threading.Timer(_LAST_WAIT_SECONDS, _leave, [status])
            timer.daemon = True
            timer.start()


def _leave(status: int) -> None:
    logging.shutdown()
    sys.stdout.flush()
    os._exit(status)
