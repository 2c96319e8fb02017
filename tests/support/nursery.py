"""Starts real `dynmodel` processes quickly, by forking one that has imported the libraries but not set Django up.

Importing them takes several seconds, and the tests start hundreds of processes.
"""

import faulthandler
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

ADDRESS = "TESTS_NURSERY"
LIBRARIES = (
    *("django.contrib.admin", "django.db.migrations.executor"),
    *("dbos", "psycopg", "pydantic_settings", "pydantic_ai.models.openai", "openai.resources.chat", "dynmodel.schema"),
    *("twisted.web.http", "twisted.internet.endpoints", "sqlalchemy.dialects.sqlite", "sqlalchemy.dialects.postgresql"),
)


@contextmanager
def running():
    """For the whole test run. Its workers find it through the environment."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        os.environ[ADDRESS] = f"{folder}/socket"
        listener.bind(os.environ[ADDRESS])
        listener.listen()
        env = {name: value for name, value in os.environ.items() if not name.startswith(("DYNMODEL_", "DJANGO_"))}
        # A pipe, as its children get: Python's `sys.stdout` remembers whether the file that it began with could seek.
        command = [sys.executable, "-P", __file__]
        with subprocess.Popen(command, stdin=listener, stdout=subprocess.PIPE, env=env) as nursery:
            try:
                yield
            finally:
                nursery.kill()


class Forked:
    """As much of a Popen as the tests use."""

    def __init__(self, command, env, cwd, stderr):
        self._connection = socket.socket(socket.AF_UNIX)
        self._connection.connect(os.environ[ADDRESS])
        reading, writing = os.pipe()
        request = json.dumps([command, env, cwd], default=os.fspath)
        socket.send_fds(self._connection, [request.encode()], [writing, stderr.fileno()])
        os.close(writing)
        self.stdout, self.returncode = os.fdopen(reading), None
        self.pid = self._receive()

    def _receive(self):
        return int(self._connection.recv(12, socket.MSG_WAITALL))

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self, timeout):
        if self.returncode is None:
            self._connection.settimeout(timeout)
            self.returncode = self._receive()
            self._connection.close()
        return self.returncode


def _next_child():
    """Returns in each new process. Its parent in between only reports its id and its exit status."""
    listener = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as connection:
            if os.fork():
                continue
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            request, files, _, _ = socket.recv_fds(connection, 1 << 20, 2)
            if not (pid := os.fork()):
                return json.loads(request), files
            for file in files:
                os.close(file)
            with suppress(OSError):
                connection.sendall(b"%12d" % pid)
                connection.sendall(b"%12d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)


if __name__ == "__main__":
    gc.disable()
    for library in LIBRARIES:
        importlib.import_module(library)
    gc.freeze()
    gc.enable()
    (command, env, cwd), files = _next_child()
    for number, file in enumerate([os.open(os.devnull, os.O_RDONLY), *files]):
        os.dup2(file, number)
        os.close(file)
    # A test aborts a process that does not end, and then shows where each of its threads was.
    faulthandler.enable()
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = command
    sys.path = [str(Path(command[0]).parent), *sys.path, str(Path(__file__).parents[2])]
    runpy.run_path(command[0], run_name="__main__")
