"""Reviewing and publishing a change from text to integer in a million rows, beside PostgreSQL's own ALTER COLUMN."""

import threading
from contextlib import contextmanager

import psutil
import psycopg

from tests.benchmarks.figures import Figure, in_turns, require, shown, timed
from tests.benchmarks.project import new_project, publish

ROWS, ROUNDS = 1_000_000, 3
#: One in this many is not a number. The review must find those, and the plain statement must step round them.
ODD_ONE = 10_000
ENTITY = "- {{name: Item{}, attributes: [{{name: name, type: string}}, {{name: amount, type: {}}}]}}\n"


@contextmanager
def watching_memory(server, growth):
    process, done = psutil.Process(server.popen.pid), threading.Event()
    readings = [process.memory_info().rss]

    def watch():
        while not done.wait(0.05):
            readings.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    growth.append((max(readings) - readings[0]) / 10**6)


class Items:
    def __init__(self, project, database):
        self.database, self.server = database, project.serve()
        self.client, self.converted, self.growth = project.client(self.server), 0, []
        self.version = publish(self.client, self.document())

    def document(self):
        kinds = ("integer" if number < self.converted else "string" for number in range(ROUNDS))
        return "entities:\n" + "".join(ENTITY.format(*each) for each in enumerate(kinds))

    def fill(self, table):
        self.database.execute(
            f"INSERT INTO {table} (name, amount) SELECT 'Item ' || n, CASE WHEN n % {ODD_ONE} = 0 THEN 'none' "
            f"ELSE (n::bigint * 7919 % 1000003)::text END FROM generate_series(1, {ROWS}) n"
        )
        self.database.execute(f"VACUUM ANALYZE {table}")
        self.database.execute("CHECKPOINT")

    def check(self, table):
        expected = sum(n * 7919 % 1000003 for n in range(1, ROWS + 1) if n % ODD_ONE)
        assert self.database.execute(f"SELECT sum(amount) FROM {table}").fetchone() == (expected,)

    def convert(self):
        table = f"dyn_item{self.converted}"
        self.fill(table)
        self.converted += 1
        with watching_memory(self.server, self.growth):
            seconds = timed(self.review_and_publish)
        self.check(table)
        return seconds

    def review_and_publish(self):
        snapshot = {"baseline_version_id": self.version, "candidate_yaml": self.document()}
        findings = self.client.call("POST", "model/review/", snapshot)["findings"]
        assert [(each["code"], each["rows"]) for each in findings] == [("VALUES_NOT_CONVERTED", ROWS // ODD_ONE)]
        self.version = publish(self.client, self.document(), self.version)

    def alter(self):
        self.database.execute("CREATE TABLE plain (id bigserial PRIMARY KEY, name text, amount text)")
        self.fill("plain")
        statement = "ALTER TABLE plain ALTER COLUMN amount TYPE bigint USING nullif(amount, 'none')::bigint"
        seconds = timed(self.database.execute, statement)
        self.check("plain")
        self.database.execute("DROP TABLE plain")
        return seconds


def measure():
    require("DATABASE_URL")
    with new_project() as project, psycopg.connect(project.env["DATABASE_URL"], autocommit=True) as database:
        items = Items(project, database)
        ours, theirs = in_turns(items.convert, items.alter, rounds=ROUNDS)
    detail = f"{shown(ours)} against {shown(theirs)}"
    yield Figure("Convert 1,000,000 texts to integers", ours / theirs, "times the time", detail, at_most=5)
    yield Figure("The server's growth meanwhile", max(items.growth), "MB", "resident, at its peak", at_most=20)
