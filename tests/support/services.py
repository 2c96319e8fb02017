"""A PostgreSQL and a Redis server of a test's own, which it may stop and start again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.server import PATIENCE, eventually


def _free_port():
    """Below those that the system hands out, so that no other socket takes it while its server is down."""
    for port in range(20_000 + os.getpid() % 1000 * 10, 32_000):
        with socket.socket() as probe:
            if port not in _Service.ports and probe.connect_ex(("127.0.0.1", port)):
                _Service.ports.add(port)
                return port
    raise OSError("No port is free.")


class _Service:
    ports = set()

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="dynmodel-service-"))
        self.port, self.process, self.user = _free_port(), None, None

    def start(self):
        if self.process is None:
            with (self.folder / "log").open("a") as log:
                self.process = subprocess.Popen(self.command, cwd=self.folder, user=self.user, stdout=log, stderr=log)
            eventually(self._is_ready)
        return self

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            self.ping()
        except (psycopg.OperationalError, redis.ConnectionError):
            return False
        return True

    def _end(self, number):
        if self.process:
            self.process.send_signal(number)
            self.process.wait(PATIENCE)
            self.process = None

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


class PostgreSQL(_Service):
    """With the default `max_connections`."""

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
        if not (initdb := debian[-1] if debian else shutil.which("initdb")):
            pytest.skip("PostgreSQL's initdb is neither in /usr/lib/postgresql nor on the PATH")
        super().__init__()
        if os.geteuid() == 0:
            # It refuses to run as root.
            self.user = "nobody"
            shutil.chown(self.folder, self.user)
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, *options, "data"], cwd=self.folder, user=self.user, check=True, capture_output=True)
        # Without fsync it still survives its own crash, though not the machine's.
        self.command = [Path(initdb).with_name("postgres"), "-D", "data", "-F", "-k", "", "-h", "127.0.0.1"]
        self.command += ["-p", str(self.port)]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def ping(self):
        psycopg.connect(self.url).close()

    def stop(self, mode="fast"):
        self._end({"fast": signal.SIGINT, "immediate": signal.SIGQUIT}[mode])


class PgBouncer(_Service):
    """In transaction mode, in front of that server."""

    def __init__(self, postgresql):
        if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
            pytest.skip("pgbouncer is neither in /usr/sbin nor on the PATH")
        super().__init__()
        (self.folder / "users").write_text('"postgres" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgresql.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n"
            "ignore_startup_parameters = options\n"
        )
        if postgresql.user:
            self.user = postgresql.user
            shutil.chown(self.folder, self.user)
        self.command = [program, "pgbouncer.ini"]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def ping(self):
        psycopg.connect(self.url).close()

    def stop(self):
        self._end(signal.SIGKILL)


class Redis(_Service):
    def __init__(self):
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not on the PATH")
        super().__init__()
        self.command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def _client(self):
        return closing(redis.Redis.from_url(self.url))

    def ping(self):
        with self._client() as client:
            client.ping()

    def subscribers(self, pattern):
        with self._client() as client:
            return sum(count for _, count in client.pubsub_numsub(*client.pubsub_channels(pattern)))

    def stop(self):
        self._end(signal.SIGKILL)
