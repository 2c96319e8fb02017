"""The change log and its feed, under parallel writers and servers that are killed in mid-write."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.support.cluster import publish
from tests.support.server import PATIENCE, eventually
from tests.support.workshop.halts import MARKER

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]

MODEL = """\
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: tags, type: many, to: Tag}
  - name: Order
    attributes:
      - {name: customer, type: reference, to: Customer, on_delete: cascade}
      - {name: agent, type: reference, to: Customer, on_delete: set_null, reverse: brokered}
      - {name: total, type: integer}
"""


class Writer:
    """Makes every kind of change to records of its own, and keeps the change sets that were acknowledged."""

    def __init__(self, client):
        self.client, self.change_sets = client, []

    def write(self, method, path, body=None):
        response = self.client.http.request(method, path, json=body)
        assert response.is_success, response.text
        self.change_sets.append(response.headers["Change-Set"])
        return response.json() if response.content else None

    def add_customer(self, name):
        """With a link, orders that its deletion takes along, and one that only loses it. Returns its path."""
        tag = self.write("POST", "data/Tag/", {"name": "new"})["id"]
        key = self.write("POST", "data/Customer/", {"name": name, "tags": [tag]})["id"]
        self.write("POST", "data/Order/", [{"agent": key}, *({"customer": key, "total": n} for n in range(5))])
        return f"data/Customer/{key}/"

    def work(self, stopping):
        while not stopping.is_set():
            path = self.add_customer("first")
            self.write("PATCH", path, {"name": "second"})
            self.write("DELETE", path)
            self.write("POST", f"change-sets/{self.change_sets[-1]}/undo/", {})
            self.write("PATCH", path, {"tags": []})


class Follower:
    """Reads the feed as the manual says."""

    def __init__(self, client):
        self.client, self.changes, self.looks = client, [], 0

    def catch_up(self):
        while True:
            after = self.changes[-1]["sequence"] if self.changes else 0
            found = self.client.call("GET", f"changes/?after={after}&size=200")["results"]
            self.changes += found
            if not found:
                self.looks += 1
                return self.changes

    def work(self, stopping):
        while not stopping.is_set():
            self.catch_up()


@contextmanager
def at_work(*workers, ended_by=()):
    stopping = threading.Event()
    with ThreadPoolExecutor(len(workers)) as threads:
        running = [threads.submit(each.work, stopping) for each in workers]
        try:
            yield
        finally:
            stopping.set()
            for each in running:
                with suppress(*ended_by):
                    each.result()


def wait_for_writes(writers, count):
    targets = [len(each.change_sets) + count for each in writers]
    eventually(lambda: all(len(each.change_sets) >= target for each, target in zip(writers, targets, strict=True)))


def filled(values):
    return {name: value for name, value in values.items() if value not in (None, [])}


def replayed(changes):
    """The records that the changes lead to. Each change must start from where the earlier ones left its record."""
    records = {}
    for change in changes:
        key = change["entity"], change["id"]
        assert (key in records) == (change["action"] in ("update", "delete")), change
        if change["action"] == "delete":
            assert records.pop(key) == filled(change["before"]), change
        else:
            had = records.get(key, {})
            assert filled({name: had.get(name) for name in change["before"]}) == filled(change["before"]), change
            records[key] = filled(had | change["after"])
    return records


def stored(client):
    records = {}
    for entity in ("Tag", "Customer", "Order"):
        for page in itertools.count(1):
            if not (found := client.call("GET", f"data/{entity}/?size=200&page={page}")["results"]):
                break
            for record in found:
                key = record.pop("id")
                records[entity, key] = filled(record)
    return records


def test_a_reader_of_the_feed_misses_nothing_under_parallel_writers(cluster):
    clients = first, second = cluster.launch(workers=0)
    publish(first, MODEL)
    held = first.call("POST", "data/Customer/", {"name": "held"}, expect=201)["id"]
    writers, follower = [Writer(client) for client in clients * 2], Follower(second)

    with at_work(*writers, follower), ThreadPoolExecutor(1) as thread:
        wait_for_writes(writers, 20)
        # Chance seldom keeps a transaction open for long. This one logs its first order, and then has to wait.
        with cluster.connect() as outside:
            outside.execute(f"SELECT FROM dyn_customer WHERE id = {held} FOR UPDATE")
            late = thread.submit(first.call, "POST", "data/Order/", [{"total": -1}, {"customer": held}], expect=201)
            eventually(cluster.waiting_for_locks)
            wait_for_writes(writers, 2)
            looks = follower.looks
            eventually(lambda: follower.looks >= looks + 2)
            assert not late.done()
        late.result(PATIENCE)
        wait_for_writes(writers, 20)

    logged = [sequence for (sequence,) in cluster.query("SELECT id FROM dynmodel_change ORDER BY id")]
    assert [change["sequence"] for change in follower.catch_up()] == logged
    assert replayed(follower.changes) == stored(first)
    assert cluster.errors() == ""


def test_after_a_kill_in_mid_write_the_log_and_the_tables_agree(on_each_database):
    [survivor] = on_each_database.launch(servers=1, workers=0)
    publish(survivor, MODEL)
    path, follower = Writer(survivor).add_customer(MARKER), Follower(survivor)
    untouched = survivor.call("GET", path)
    writes = [("DELETE", path), ("PATCH", path, {"name": "other", "tags": []})]

    for moment, write in itertools.product(("before the log", "after the log"), writes):
        [doomed] = on_each_database.launch(servers=1, workers=0, WORKSHOP_HALTS=moment)
        server, writers = on_each_database.servers[-1], [Writer(doomed) for _ in range(3)]
        # The kill finds one write at the chosen moment, and the others wherever they happen to be.
        with at_work(*writers, ended_by=[httpx.TransportError]), ThreadPoolExecutor(1) as thread:
            try:
                wait_for_writes(writers, 8)
                halted = thread.submit(Writer(doomed).write, *write)
                server.read_until("Halted")
            finally:
                server.kill()
        assert isinstance(halted.exception(), httpx.TransportError)
        assert survivor.call("GET", path) == untouched

        # PostgreSQL may still be finishing a commit that it had been sent, and holds the feed back until then.
        eventually(lambda: replayed(follower.catch_up()) == stored(survivor))
        acknowledged = {change_set for writer in writers for change_set in writer.change_sets}
        assert acknowledged <= {change["change_set"] for change in follower.changes}

    survivor.call("DELETE", path, expect=204)
    assert replayed(follower.catch_up()) == stored(survivor)
    assert on_each_database.errors() == ""
