"""Publishes, beside other processes that read, write, publish or hold locks."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dynmodel.storage.locks import LOCK_KEY
from tests.support.cluster import constants, publish, result, start
from tests.support.forms import Form
from tests.support.server import PATIENCE, eventually
from tests.support.threads import race

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]


def model(code="code", type="string", more=""):
    return f"""\
entities:
  - name: Item
    attributes:
      - {{name: title, type: string}}
      - {{name: {code}, type: {type}, uid: the-code}}
      {more and f"- {{name: {more}, type: string}}"}
  - name: Note
    attributes: [{{name: text, type: string}}]
"""


def test_a_publish_from_anywhere_is_seen_everywhere_on_the_very_next_request(cluster):
    clients = first, second = cluster.launch()
    browsers = list(map(cluster.browser, clients))

    def from_the_command_line(text):
        (cluster.folder / "model.yaml").write_text(text)
        assert cluster.start("model", "publish", "model.yaml", "--confirm").wait() == 0

    publish(first, model())
    first.call("POST", "data/Item/", {"code": "kept"}, expect=201)
    publishers = [lambda text: publish(first, text), lambda text: publish(second, text), from_the_command_line]
    for number, publisher in enumerate(publishers):
        publisher(model(code=(name := f"code_{number}")))
        expected = [{"id": 1, "title": None, name: "kept"}]
        for client, browser in zip(clients, browsers, strict=True):
            assert client.call("GET", "data/Item/")["results"] == expected
            assert Form(browser, "dyn/item/1/change/").inputs[name] == ["kept"]
        unheard = {worker.popen.pid for worker in cluster.workers}

        def read_in_a_node(unheard=unheard, expected=expected):
            answer = result(first, "reader", start(first, "reader", "Item"))
            assert answer["records"] == expected
            unheard.discard(answer["pid"])
            return not unheard

        eventually(read_in_a_node)
    assert cluster.errors() == ""


def test_of_publishes_from_one_baseline_exactly_one_wins(on_each_database):
    # Here the servers also race to migrate.
    on_each_database.start_empty()
    clients = on_each_database.launch(workers=0)
    baseline = None
    for round in range(4):

        def attempt(client, name, baseline=baseline):
            body = {"baseline_version_id": baseline, "candidate_yaml": model(more=name), "confirm": True}
            return name, client.http.post("model/publish/", json=body).json()

        names = [f"extra_{round}_{each}" for each in range(4)]
        answers = race(*(lambda pair=pair: attempt(*pair) for pair in zip(clients * 2, names, strict=True)))
        [(winner, baseline)] = [(name, body["version_id"]) for name, body in answers if "version_id" in body]
        assert [body["code"] for name, body in answers if name != winner] == ["STALE_BASELINE"] * 3
        for client in clients:
            assert list(client.call("POST", "data/Item/", {}, expect=201)) == ["id", "title", "code", winner]
    assert clients[0].call("GET", "model/versions/")["count"] == 4
    assert on_each_database.errors() == ""


class Writer:
    """Creates, changes and deletes records of its own, and keeps an account of what was acknowledged."""

    numbers = itertools.count(1)

    def __init__(self):
        self.codes, self.rounds = {}, 0

    def work(self):
        kept, doomed = self.save(None), self.save(None)
        self.save(kept)
        self.delete(doomed)
        del self.codes[doomed]

    def save(self, key):
        code = next(self.numbers)
        while not (saved := self.try_to_save(key, code)):
            pass
        self.codes[saved] = code
        return saved


class ApiWriter(Writer):
    def __init__(self, client):
        super().__init__()
        self.client, self.shapes = client, itertools.cycle([("code", str), ("number", str), ("number", int)])
        self.name, self.type = next(self.shapes)

    def try_to_save(self, key, code):
        method, path = ("PATCH", f"data/Item/{key}/") if key else ("POST", "data/Item/")
        response = self.client.http.request(method, path, json={self.name: self.type(code)})
        if response.status_code == 400:
            self.name, self.type = next(self.shapes)
            return None
        assert response.is_success, response.text
        return response.json()["id"]

    def delete(self, key):
        self.client.call("DELETE", f"data/Item/{key}/", expect=204)


class AdminWriter(Writer):
    def __init__(self, browser):
        super().__init__()
        self.browser = browser

    def try_to_save(self, key, code):
        form = Form(self.browser, f"dyn/item/{key}/change/" if key else "dyn/item/add/")
        answer = form.send(**{"code" if "code" in form.inputs else "number": code}, _continue="1")
        return answer.saved and int(answer.response.headers["Location"].split("/")[-3])

    def delete(self, key):
        assert Form(self.browser, f"dyn/item/{key}/delete/").send().saved


class Reader:
    def __init__(self, client, browser):
        self.client, self.browser, self.codes, self.rounds = client, browser, {}, 0

    def work(self):
        for record in self.client.call("GET", "data/Item/")["results"]:
            assert record.get("code") or record["number"]
        assert self.client.http.get("data/Item/export/").status_code == 200
        assert self.browser.get("/admin/dyn/item/").status_code == 200


def test_writers_and_readers_run_through_a_rename_a_type_change_and_a_restore(on_each_database):
    clients = first, second = on_each_database.launch(workers=0)
    original = publish(first, model())["version_id"]
    browser = on_each_database.browser
    users = [
        user
        for client in clients
        for user in (ApiWriter(client), AdminWriter(browser(client)), Reader(client, browser(client)))
    ]
    done = threading.Event()

    def keep_working(user):
        while not done.is_set():
            user.work()
            user.rounds += 1

    def restore():
        body = {"baseline_version_id": second.call("GET", "model/")["version_id"], "confirm": True}
        second.call("POST", f"model/versions/{original}/restore/", body, expect=201)

    def let_each_work():
        before = [user.rounds for user in users]
        for user, rounds, thread in zip(users, before, working, strict=True):
            eventually(lambda user=user, rounds=rounds, thread=thread: user.rounds > rounds or thread.done())

    steps = [lambda: publish(first, model("number")), lambda: publish(second, model("number", "integer")), restore]
    with ThreadPoolExecutor(len(users)) as threads:
        working = [threads.submit(keep_working, user) for user in users]
        try:
            for step in steps:
                let_each_work()
                step()
            let_each_work()
        finally:
            done.set()
    for thread in working:
        thread.result()
    acknowledged = {key: str(code) for user in users for key, code in user.codes.items()}
    assert dict(on_each_database.query("SELECT id, code FROM dyn_item")) == acknowledged
    assert on_each_database.errors() == ""


def test_a_read_that_a_publish_overtakes_gives_the_records_of_one_version(cluster):
    patient = constants({"dynmodel.storage.locks.TABLE_TIMEOUT_SECONDS": PATIENCE})
    [client] = cluster.launch(servers=1, workers=0, **patient)
    browser = cluster.browser(client)
    publish(client, model(type="boolean"))
    client.call("POST", "data/Item/", {"code": True}, expect=201)
    paths = ["/api/v1/data/Item/1/", "/api/v1/data/Item/export/?format=json", "/admin/dyn/item/"]
    with cluster.connect() as outside, ThreadPoolExecutor() as threads:
        # The publish stops after its DDL. The reads find the old version, and then wait for the table.
        outside.execute("LOCK TABLE dynmodel_version IN SHARE MODE")
        published = threads.submit(publish, client, model("wording"))
        eventually(cluster.waiting_for_locks)
        reads = threads.map(browser.get, paths)
        eventually(lambda: len(cluster.waiting_for_locks()) == 1 + len(paths))
        outside.rollback()
    published.result()
    record, export, page = reads
    assert [record.json()] == export.json() == client.call("GET", "data/Item/")["results"]
    assert "column-wording" in page.text
    assert cluster.errors() == ""


def everything(installation, client):
    columns = "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_name ~ '^dyn_'"
    tables = columns if installation.database else "SELECT name, sql FROM sqlite_schema"
    rows = installation.query("SELECT * FROM dyn_item")
    return sorted(installation.query(tables), key=str), rows, client.call("GET", "model/versions/")


OUTSIDE_LOCKS = [
    "SELECT * FROM dyn_item",
    "UPDATE dyn_item SET title = 'outside'",
    "LOCK TABLE dyn_item",
    # The publish gets as far as storing its version.
    "LOCK TABLE dynmodel_version IN SHARE MODE",
    # As one of our own writers holds it.
    f"SELECT pg_advisory_xact_lock_shared({LOCK_KEY})",
]


def test_a_publish_that_gets_no_lock_says_so_and_changes_nothing(cluster):
    short = {f"dynmodel.storage.locks.{name}_TIMEOUT_SECONDS": 0.5 for name in ("PUBLISH", "TABLE")}
    [hasty] = cluster.launch(servers=1, workers=0, **constants(short))
    [client] = cluster.launch(servers=1, workers=0)
    publish(client, model())
    client.call("POST", "data/Item/", {"code": "7"}, expect=201)
    before = everything(cluster, client)
    for lock in OUTSIDE_LOCKS:
        with cluster.connect() as outside:
            outside.execute(lock)
            assert publish(hasty, model("number", "integer"), expect=503)["code"] == "BUSY", lock
        assert everything(cluster, hasty) == before, lock
    publish(client, model("number", "integer"))
    assert hasty.call("GET", "data/Item/1/")["number"] == 7


def test_a_publish_that_waits_for_a_table_gives_up_before_the_writers_behind_it_do(cluster):
    [client] = cluster.launch(servers=1, workers=0)
    publish(client, model())
    (cluster.folder / "model.yaml").write_text(model(more="extra"))
    with cluster.connect() as outside:
        outside.execute("SELECT * FROM dyn_item")
        command = cluster.start("model", "publish", "model.yaml")
        eventually(cluster.waiting_for_locks)
        assert "extra" not in client.call("POST", "data/Item/", {}, expect=201)
        assert command.wait() == 1
    assert "busy" in command.log.read_text()


def test_on_sqlite_a_publish_that_gets_no_lock_says_so_and_changes_nothing(on_sqlite):
    [client] = on_sqlite.launch(servers=1, workers=0)
    publish(client, model())
    browser, before = on_sqlite.browser(client), everything(on_sqlite, client)
    form = Form(browser, "dyn/note/add/")
    with on_sqlite.connect() as outside:
        outside.execute("BEGIN IMMEDIATE")
        refusal, page = race(
            lambda: publish(client, model("number", "integer"), expect=503),
            lambda: browser.post("/admin/dyn/note/add/", form.inputs),
        )
    assert (refusal["code"], page.status_code) == ("BUSY", 503)
    assert everything(on_sqlite, client) == before


@pytest.mark.parametrize("moment", ["before the commit", "after the commit"])
def test_after_kill_9_in_mid_publish_one_version_stands_whole(on_each_database, moment):
    installation = on_each_database
    [client] = installation.launch(servers=1, workers=0)
    publish(client, model())
    client.call("POST", "data/Item/", [{"code": str(number)} for number in range(200)], expect=201)
    before = everything(installation, client)
    (installation.folder / "model.yaml").write_text(changed := model("number", "integer", "extra"))

    command = installation.start("model", "publish", "model.yaml", "--confirm", WORKSHOP_HALTS=moment)
    # It has seen the new column with its own connection.
    command.read_until("Halted with extra")
    command.kill()

    if moment == "before the commit":
        assert everything(installation, client) == before
        assert client.call("PATCH", "data/Item/1/", {"title": "old"}) == {"id": 1, "title": "old", "code": "0"}
        publish(client, changed)
    assert client.call("GET", "model/versions/")["count"] == 2
    assert [each["number"] for each in client.call("GET", "data/Item/?size=200")["results"]] == list(range(200))
    assert client.call("POST", "data/Item/", {"extra": "new"}, expect=201)["id"] == 201
