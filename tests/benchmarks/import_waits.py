"""How long other requests wait while the same server imports a million rows."""

import csv
import random
from functools import partial

from tests.benchmarks.figures import Figure, require, shown
from tests.benchmarks.online import Traffic
from tests.benchmarks.project import new_project, publish

ROWS = 1_000_000
#: Each entity has so many records that no file names. The clients work on those.
RECORDS = 200
MODEL = """
entities:
  - {name: Customer, attributes: [{name: code, type: string, unique: true}, {name: note, type: string}]}
  - name: Delivery
    attributes:
      - {name: code, type: string, unique: true}
      - {name: customer, type: reference, to: Customer}
      - {name: quantity, type: integer}
      - {name: note, type: string}
  - {name: Note, attributes: [{name: text, type: string}]}
"""


class Site:
    def __init__(self, project):
        self.project, self.server, self.entity = project, project.serve(), ""
        self.client = self.new_client()
        publish(self.client, MODEL)
        for entity in ("Customer", "Delivery"):
            self.client.call("POST", f"data/{entity}/", [{"code": f"C-{n}"} for n in range(RECORDS)], expect=201)

    def new_client(self):
        client = self.project.client(self.server)
        client.http.timeout = None
        return client

    def upload(self, path, field, seed):
        file, chance = self.project.folder / "orders.csv", random.Random(seed)
        with file.open("w", newline="") as stream:
            rows = ([f"O-{n}", f"C-{chance.randrange(RECORDS)}", chance.randrange(500)] for n in range(ROWS))
            writer = csv.writer(stream)
            writer.writerow(["code", "customer", "quantity"])
            writer.writerows(rows)
        with file.open("rb") as stream:
            return self.client.http.post(path, files={field: stream}).raise_for_status().json()

    def import_with_publish(self):
        found = self.upload("imports/", "files", 1)
        assert "to: Customer" in found["candidate_yaml"].partition("name: Orders")[2]
        snapshot = {key: found[key] for key in ("baseline_version_id", "candidate_yaml")}
        assert self.client.call("POST", f"imports/{found['id']}/apply/", snapshot, 201)["loaded"][0]["rows"] == ROWS

    def import_into(self, outcome, query, seed):
        assert self.upload(f"data/Delivery/import/{query}", "file", seed)[outcome] > ROWS * 0.99


class Clients(Traffic):
    def write_own(self, send):
        send("PATCH", f"{self.path}{self.random.randint(1, RECORDS)}/", {"note": "edited"})
        if (made := send("POST", self.path, {"note": "new"})).is_success:
            send("DELETE", f"{self.path}{made.json()['id']}/")

    def read(self, send):
        send("GET", f"{self.path}{self.random.randint(1, RECORDS)}/")


def measure():
    require("DATABASE_URL")
    with new_project() as project:
        site = Site(project)
        for kind, entity, whose, work in (
            ("imported with a publish", "Customer", "the entity that they link to", site.import_with_publish),
            ("added by import", "Delivery", "their entity", partial(site.import_into, "added", "", 1)),
            ("updated by import", "Delivery", "another record", partial(site.import_into, "updated", "?key=code", 2)),
        ):
            site.entity = entity
            seconds, (own, other, read) = Clients(site).longest_waits(work)
            title, detail = f"While {ROWS:,} rows are {kind}", f"in {shown(seconds)}"
            yield Figure(f"{title}, the longest write to {whose}", own, "s", detail, at_most=2)
            yield Figure(f"{title}, the longest write to another entity", other, "s", detail, at_most=0.5)
            yield Figure(f"{title}, the longest read", read, "s", detail, at_most=0.5)
