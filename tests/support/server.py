"""Real `dynmodel` processes on a data folder and a database of their own."""

import json
import os
import queue
import re
import secrets
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg
from knox.crypto import hash_token
from knox.settings import CONSTANTS
from websockets.sync.client import connect

from tests.support.nursery import Forked

DATABASE_URL = os.environ.get("DATABASE_URL")
REDIS_URL = os.environ.get("REDIS_URL")
COMMAND = Path(sys.executable).with_name("dynmodel")
PATIENCE = 60
HOME = ".dynmodel"
_NOT_INHERITED = ("DYNMODEL_", "DJANGO_", "DATABASE_URL", "REDIS_URL")


def _without_notices(log):
    """Those of a start that is slow, as it is on a busy machine."""
    return re.sub(r"(?m)^Waiting for .*\n", "", log)


class Process:
    def __init__(self, arguments, env, folder, *, forked):
        self.log = folder / f"stderr-{uuid.uuid4().hex}.log"
        with self.log.open("w") as log:
            options = {"env": env, "cwd": folder, "stderr": log}
            if forked:
                self.popen = Forked([COMMAND, *arguments], **options)
            else:
                self.popen = subprocess.Popen([COMMAND, *arguments], **options, stdout=subprocess.PIPE, text=True)
        self.output = ""
        self._lines = queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.popen.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(None)

    def read_until(self, text):
        while text not in self.output:
            line = self._lines.get(timeout=PATIENCE)
            assert line is not None, f"The process ended:\n{self.output}\n{self.log.read_text()}"
            self.output += line
        return self

    @property
    def url(self):
        return re.search(r"http://\S+", self.output)[0].rstrip("/")

    @property
    def password(self):
        return re.search(r"Password: (\S+)", self.output)[1]

    def stop(self):
        self.popen.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.popen.send_signal(signal.SIGKILL)
        return self.wait()

    def wait(self):
        try:
            status = self.popen.wait(PATIENCE)
        except (TimeoutError, subprocess.TimeoutExpired) as error:
            self.popen.send_signal(signal.SIGABRT)
            self.popen.wait(PATIENCE)
            raise AssertionError(f"The process did not end:\n{self.log.read_text()}") from error
        self._reader.join()
        return status

    def complete(self):
        """Waits for the end, and returns what `subprocess.run` would."""
        try:
            status = self.wait()
        finally:
            self.popen.send_signal(signal.SIGKILL)
        output = self.output + "".join(iter(self._lines.get, None))
        return subprocess.CompletedProcess(self.log.name, status, output, _without_notices(self.log.read_text()))


class Installation:
    #: A migrated installation for each database server, and under None for SQLite. Copying one saves two seconds.
    _templates = {}

    def __init__(self, folder, database_url=DATABASE_URL, redis_url=REDIS_URL):
        """With no `database_url` it is on SQLite."""
        self.folder, self._server_url = folder, database_url
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.env |= {"REDIS_URL": redis_url} if redis_url else {}
        self.env |= {
            "DJANGO_SETTINGS_MODULE": "tests.support.quick_settings",
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        self._may_fork = self._may_copy = True
        self.processes = []
        self.clients = []
        self.database = f"dynmodel_test_{uuid.uuid4().hex}" if database_url else None
        if self.database:
            self._administer(f"CREATE DATABASE {self.database}")
            self.env["DATABASE_URL"] = urlsplit(database_url)._replace(path=f"/{self.database}").geturl()
        self._own_url = self.env.get("DATABASE_URL")

    def use_default_settings(self):
        """And the installed command itself, with no shortcut."""
        del self.env["DJANGO_SETTINGS_MODULE"], self.env["PYTHONPATH"]
        self._may_fork = self._may_copy = False

    def start_empty(self):
        """So that its first processes have to migrate the database."""
        self._may_copy = False

    def _copy_template(self):
        if self._server_url not in self._templates:
            template = Installation(Path(tempfile.mkdtemp(prefix="dynmodel-template-")), self._server_url, None)
            migrated = template.run("migrate")
            assert migrated.returncode == 0, migrated.stderr
            self._templates[self._server_url] = template
        template = self._templates[self._server_url]
        if self.database:
            self._administer(f"DROP DATABASE {self.database}")
            self._administer(f"CREATE DATABASE {self.database} TEMPLATE {template.database}")
        else:
            shutil.copytree(template.folder / HOME, self.folder / HOME, ignore=shutil.ignore_patterns("secret_key*"))

    def _is_untouched(self, env):
        """Whether a process with that environment would find this installation's own database, with nothing in it."""
        is_own = env.get("DATABASE_URL") == self._own_url and "DYNMODEL_HOME" not in env
        return self._may_copy and is_own and not (self.folder / HOME).exists()

    @classmethod
    def drop_templates(cls):
        """A database server of a test's own takes its template with it."""
        while cls._templates:
            server_url, template = cls._templates.popitem()
            shutil.rmtree(template.folder)
            if server_url == DATABASE_URL:
                template.close()

    def _administer(self, statement):
        with psycopg.connect(self._server_url, autocommit=True) as connection:
            connection.execute(statement)

    def run(self, *arguments, **env):
        self._may_copy = False
        # Python reads its own variables only as it starts.
        if self._may_fork and not any(name.startswith("PYTHON") for name in env):
            return self.run_forked(*arguments, **env)
        return subprocess.run(
            [COMMAND, *arguments],
            env=self.env | env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def run_forked(self, *arguments, **env):
        return Process(arguments, self.env | env, self.folder, forked=True).complete()

    def start(self, *arguments, **env):
        if arguments[0] in ("serve", "worker") and self._is_untouched(self.env | env):
            self._copy_template()
        self._may_copy = False
        self.processes.append(Process(arguments, self.env | env, self.folder, forked=self._may_fork))
        return self.processes[-1]

    def serve(self, *arguments, port=0, **env):
        return self.start("serve", "--port", str(port), *arguments, **env).read_until("Planner:")

    def worker(self, **env):
        return self.start("worker", **env).read_until("running")

    def token(self, username="admin"):
        """Straight into the database of a server that has started, which saves starting `dynmodel token`."""
        token = secrets.token_hex(32)
        self._execute(
            "INSERT INTO knox_authtoken (digest, token_key, created, user_id) SELECT "
            f"'{hash_token(token)}', '{token[: CONSTANTS.TOKEN_KEY_LENGTH]}', CURRENT_TIMESTAMP, id "
            f"FROM auth_user WHERE username = '{username}'"
        )
        return token

    def connect(self):
        """As an outside program would. Use it in a `with`, which closes it and commits nothing."""
        self._may_copy = False
        if self.database:
            return closing(psycopg.connect(self.env["DATABASE_URL"]))
        return closing(sqlite3.connect(self.folder / HOME / "db.sqlite3", timeout=PATIENCE))

    def query(self, statement):
        with self.connect() as database:
            return database.execute(statement).fetchall()

    def _execute(self, statement):
        with self.connect() as database:
            database.execute(statement)
            database.commit()

    def client(self, server, token=None):
        self.clients.append(RestClient(server.url, token or self.token()))
        return self.clients[-1]

    def add_superuser(self, username):
        """With the password of `admin`."""
        self._execute(
            "INSERT INTO auth_user (username, password, is_superuser, is_staff, is_active, date_joined, first_name, "
            f"last_name, email) SELECT '{username}', password, TRUE, TRUE, TRUE, date_joined, '', '', '' FROM auth_user"
        )

    def add_member(self, username, group):
        """Who is no superuser, and signs in only with a token."""
        user = f"User.objects.create_user({username!r})"
        self.run("shell", "-c", f"{user}.groups.add(Group.objects.get_or_create(name={group!r})[0])").check_returncode()

    def errors(self):
        return _without_notices("".join(process.log.read_text() for process in self.processes))

    def close(self):
        for client in self.clients:
            client.http.close()
        for process in self.processes:
            process.kill()
        if self.database:
            self._administer(f"DROP DATABASE {self.database} WITH (FORCE)")


class RestClient:
    def __init__(self, url, token):
        self.url, self.token = url, token
        self.headers = {"Authorization": f"Token {token}"}
        self.http = httpx.Client(base_url=f"{url}/api/v1/", headers=self.headers, timeout=PATIENCE, trust_env=False)

    def call(self, method, path, body=None, expect=200):
        response = self.http.request(method, path, json=body)
        assert response.status_code == expect, response.text
        return response.json() if response.content else None

    def submit(self, text, mode="MANUAL", **more):
        return self.call("POST", "runs/", {"text": text, "plan_approval_mode": mode, **more}, expect=202)

    def socket(self, run, after=0, headers=None):
        return self.connect(f"{run_path(run)}events/?after={after}", headers)

    def connect(self, path, headers=None):
        url = f"{self.url.replace('http', 'ws')}/ws/v1/{path}"
        return connect(url, additional_headers=self.headers if headers is None else headers, proxy=None)


def eventually(look):
    """What `look` returns, as soon as that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return found


def run_path(run):
    return f"conversations/{run['conversation_id']}/runs/{run['run_id']}/"


def read_events(socket, until):
    """The socket's messages up to the first of type `until`, or up to the run's end if that comes first."""
    events = []
    while not events or events[-1].get("type") not in (until, "RunCompleted", None):
        events.append(json.loads(socket.recv(PATIENCE)))
    assert events[-1].get("type") == until, events[-1]
    return events
