"""Changes to a million rows: how long they take beside ALTER COLUMN, and how long they hold up other requests."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg

from tests.benchmarks.conversion import watching_memory
from tests.benchmarks.figures import Figure, in_turns, require, shown, timed
from tests.benchmarks.project import new_project, publish

ROWS, ROUNDS = 1_000_000, 3
#: Between two requests of one client.
PAUSE_SECONDS = 0.02
#: A day in 30 years. One in 10,000 is no date: the review must find those, and the plain statement step round them.
DAY = "CASE WHEN n % 10000 = 0 THEN 'none' ELSE (date '2000-01-01' + (n::bigint * 7919 % 10957)::int)::text END"
ALTERATIONS = {
    "date": ("texts to dates", "date USING nullif(due, 'none')::date"),
    "datetime": ("dates to datetimes", "timestamptz USING due::timestamp AT TIME ZONE 'UTC'"),
}


def document(entity, due="string", name="", more="", others=""):
    attributes = f"{{name: name, type: string{name}}}, {{name: due, type: {due}}}, {{name: note, type: string}}{more}"
    note = "{name: Note, attributes: [{name: text, type: string}]}"
    return f"entities: [{{name: {entity}, attributes: [{attributes}]}}, {note}{others}]"


class Tables:
    def __init__(self, project, database):
        self.project, self.database, self.server = project, database, project.serve()
        self.client, self.version, self.count = self.new_client(), None, 0

    def new_client(self):
        client = self.project.client(self.server)
        client.http.timeout = None
        return client

    def start(self):
        """With a new entity, so that no change meets the originals of another."""
        if self.count:
            self.database.execute(f"TRUNCATE {self.table} CASCADE")
        self.count += 1
        self.entity, self.table = f"Item{self.count}", f"dyn_item{self.count}"
        self.publish()
        self.first_version = self.version
        self.fill(self.table)

    def fill(self, table):
        rows = f"SELECT 'Item ' || n, {DAY} FROM generate_series(1, {ROWS}) n"
        for statement in (f"INSERT INTO {table} (name, due) {rows}", f"VACUUM ANALYZE {table}", "CHECKPOINT"):
            self.database.execute(statement)

    def publish(self, **changes):
        self.version = publish(self.client, document(self.entity, **changes), self.version)

    def restore(self):
        body = {"baseline_version_id": self.version, "confirm": True}
        self.version = self.client.call("POST", f"model/versions/{self.first_version}/restore/", body, 201)[
            "version_id"
        ]

    def convert(self, kind):
        if kind == "date":
            self.start()
        self.database.execute("CHECKPOINT")
        return timed(partial(self.publish, due=kind))

    def alter(self, kind):
        if kind == "date":
            self.database.execute("DROP TABLE IF EXISTS plain")
            self.database.execute("CREATE TABLE plain (id bigserial PRIMARY KEY, name text, due text, note text)")
            self.fill("plain")
        self.database.execute("CHECKPOINT")
        seconds = timed(self.database.execute, f"ALTER TABLE plain ALTER COLUMN due TYPE {ALTERATIONS[kind][1]}")
        differing = (
            f"SELECT count(*) FROM plain p FULL JOIN {self.table} t USING (id) WHERE p.due IS DISTINCT FROM t.due"
        )
        assert self.database.execute(differing).fetchone() == (0,)
        return seconds


class Traffic:
    """Three clients. Each notes how long its requests take, and a refusal as BUSY counts as a wait too."""

    def __init__(self, tables):
        self.path, self.done, self.random = f"data/{tables.entity}/", threading.Event(), random.Random(1)
        self.clients = {work: tables.new_client() for work in (self.write_own, self.write_other, self.read)}

    def longest_waits(self, change):
        with ThreadPoolExecutor(len(self.clients)) as threads:
            waits = [threads.submit(self.repeat, *each) for each in self.clients.items()]
            try:
                seconds = timed(change)
            finally:
                self.done.set()
        return seconds, [each.result() for each in waits]

    def repeat(self, work, client):
        waits = []

        def send(method, path, body=None):
            response = client.http.request(method, path, json=body)
            assert response.is_success or response.status_code == 503, response.text
            waits.append(response.elapsed.total_seconds())
            self.done.wait(PAUSE_SECONDS)
            return response

        while not self.done.is_set():
            work(send)
        return max(waits)

    def write_own(self, send):
        send("PATCH", f"{self.path}{self.random.randint(1, ROWS)}/", {"note": "edited"})
        if (made := send("POST", self.path, {"note": "new"})).is_success:
            send("DELETE", f"{self.path}{made.json()['id']}/")

    def write_other(self, send):
        send("POST", "data/Note/", {"text": "new"})

    def read(self, send):
        send("GET", f"{self.path}{self.random.randint(1, ROWS)}/")


def kinds(tables):
    """Each starts from the one before it."""
    yield "converted", partial(tables.publish, due="date")
    yield "restored", tables.restore
    yield "indexed", partial(tables.publish, name=", index: true")
    yield "made unique", partial(tables.publish, name=", unique: true")
    yield "filled", partial(tables.publish, more=", {name: title, type: string, fill: 'upper(name)'}")
    fill = f"fill: {{from: {tables.entity}, with: {{text: name}}}}"
    yield (
        "reshaped",
        partial(tables.publish, others=f", {{name: Copy, {fill}, attributes: [{{name: text, type: string}}]}}"),
    )


def ratios(tables):
    steps = [partial(way, kind) for kind in ALTERATIONS for way in (tables.convert, tables.alter)]
    times = iter(in_turns(*steps, rounds=ROUNDS))
    for (what, _), ours, theirs in zip(ALTERATIONS.values(), times, times, strict=True):
        detail = f"{shown(ours)} against {shown(theirs)}"
        yield Figure(f"Convert {ROWS:,} {what}", ours / theirs, "times the time", detail, at_most=8)


def waits(tables):
    tables.start()
    for kind, change in kinds(tables):
        growth = []
        with watching_memory(tables.server, growth):
            seconds, (own, other, read) = Traffic(tables).longest_waits(change)
        title, detail = f"While {ROWS:,} rows are {kind}", f"in {shown(seconds)}"
        yield Figure(f"{title}, the longest write to them", own, "s", detail, at_most=2)
        yield Figure(f"{title}, the longest write to another entity", other, "s", detail, at_most=0.5)
        yield Figure(f"{title}, the longest read of one", read, "s", detail, at_most=0.5)
        yield Figure(f"{title}, the server's growth", growth[0], "MB", "resident, at its peak", at_most=20)


def measure():
    require("DATABASE_URL")
    with new_project() as project, psycopg.connect(project.env["DATABASE_URL"], autocommit=True) as database:
        tables = Tables(project, database)
        yield from ratios(tables)
        yield from waits(tables)
