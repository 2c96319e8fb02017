"""Several processes as one installation, with the workshop's agents."""

import json
import re

import httpx

from tests.support.forms import Form
from tests.support.server import PATIENCE, Installation

PASSWORD = "the cluster's own"
#: With these, only a wake can explain that a job starts, and only a notification that an event arrives.
NO_JOB_POLL = {"agent.graph.worker.POLL_SECONDS": {"postgresql": 3600, "sqlite": 3600}}
NO_EVENT_POLL = {"agent.graph.engine.streaming.FALLBACK_POLL_SECONDS": [3600, 3600]}


def constants(values):
    return {"WORKSHOP_CONSTANTS": json.dumps(values)}


class Cluster(Installation):
    def __init__(self, folder, database_url=None, redis_url=None):
        super().__init__(folder, database_url, redis_url)
        # The tests crash the database server, so a commit has to be a real one.
        self.env |= {"DYNMODEL_APPS": "tests.support.workshop", "PGOPTIONS": ""}
        self.env |= {"DYNMODEL_ADMIN_PASSWORD": PASSWORD}
        self.servers, self.workers = [], []

    def launch(self, servers=2, workers=2, **env):
        """Starts them all at once, and returns a client of each new server."""
        new = [self.start("serve", "--port", "0", "--no-worker", **env) for _ in range(servers)]
        self.workers += [self.start("worker", **env) for _ in range(workers)]
        for worker in self.workers:
            worker.read_until("running")
        self.servers += [server.read_until("Planner:") for server in new]
        return [self.client(server) for server in new]

    def browser(self, client):
        """Signed in to the admin of that client's server."""
        self.clients.append(browser := Browser(client.url))
        assert Form(browser, "login/").send(username="admin", password=PASSWORD).saved
        return browser

    def errors(self):
        """Less the line with which `dynmodel model` names its database."""
        return re.sub(r"(?m)^Database: .*\n", "", super().errors())

    def waiting_for_locks(self):
        statement = "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        return [query for (query,) in self.query(statement)]


class Browser:
    """As much of Django's test client as `Form` uses."""

    def __init__(self, url):
        self.http = httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False)
        self.get = self.http.get

    def post(self, path, data):
        return self.http.post(path, data=data)


def publish(client, text, expect=201):
    snapshot = {"baseline_version_id": client.call("GET", "model/")["version_id"], "candidate_yaml": text}
    return client.call("POST", "model/publish/", {**snapshot, "confirm": True}, expect=expect)


def start(client, agent, *args):
    return client.call("POST", f"agents/{agent}/runs/", {"args": args}, expect=202)["run_id"]


def chunks(client, agent, run_id, limit=None, after=0):
    with client.connect(f"agents/{agent}/runs/{run_id}/chunks/?after={after}") as socket:
        texts = [socket.recv(PATIENCE) for _ in range(limit)] if limit else list(socket)
    return list(map(json.loads, texts))


def result(client, agent, run_id):
    chunks(client, agent, run_id)
    state = client.call("GET", f"agents/{agent}/runs/{run_id}/")
    assert (state["status"], state["error"]) == ("SUCCEEDED", None)
    return state["result"]
