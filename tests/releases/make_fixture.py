"""Stores this release's data for later releases to open: `python -m tests.releases.make_fixture`.

It uses an installation as a person would, and writes a folder named for the release. Run it once for each release,
and never again for one that has been published. `test_releases.py` opens every such folder.
"""

import gzip
import json
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

# The module below imports Knox, which reads Django's settings.
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")

from tests.releases.team_data import store_experiment, store_tickets
from tests.support.server import DATABASE_URL, PATIENCE, Installation, read_events, run_path

#: Under these the waiting plan does not idle out and no run is pruned, however late the data is opened.
SETTINGS = {
    "DYNMODEL_APPS": "tests.releases.guestbook",
    "DYNMODEL_SESSION_IDLE_SECONDS": str(100 * 365 * 24 * 3600),
    "DYNMODEL_RUN_RETENTION_DAYS": "36500",
}
MODEL = """\
enumerations:
  - {name: Status, values: [new, paid]}
entities:
  - name: Customer
    attributes:
      - {name: name, type: string, required: true}
      - {name: code, type: string}
      - {name: fax, type: string}
      - {name: contract, type: file}
      - {name: owner, type: reference, to: auth.User, on_delete: set_null}
      - {name: spent, type: decimal, formula: sum(orders.total)}
    permissions: {view: [Sales]}
  - name: Tag
    attributes: [{name: name, type: string, unique: true}]
  - name: Order
    attributes:
      - {name: customer, type: reference, to: Customer, reverse: orders}
      - {name: total, type: decimal}
      - {name: status, type: enum, enumeration: Status, default: new}
      - {name: placed, type: datetime}
      - {name: details, type: json}
      - {name: tags, type: many, to: Tag}
    unique: [{attributes: [customer], where: "status = 'new'"}]
  - name: Memo
    attributes: [{name: text, type: text}]
"""
CLERK = """\
clerk = User.objects.create_user('clerk', password='a clerk of the first release', is_staff=True)
clerk.groups.add(Group.objects.get(name='Sales'))
"""


def publish(client, *operations, text=None):
    live = client.call("GET", "model/")
    snapshot = {"baseline_version_id": live["version_id"], "candidate_yaml": text or live["content"]}
    snapshot = client.call("POST", "model/operations/", {**snapshot, "operations": operations})
    return client.call("POST", "model/publish/", {**snapshot, "confirm": True}, expect=201)["version_id"]


def wait_for(client, path, is_reached):
    deadline = time.monotonic() + PATIENCE
    while not is_reached(answer := client.call("GET", path)):
        assert time.monotonic() < deadline, answer
        time.sleep(0.05)
    return answer


def store_records(client, installation, server):
    first = publish(client, text=MODEL)
    installation.run("shell", "-c", CLERK).check_returncode()
    customers = [
        {"name": "Zoë Ångström", "code": "007", "fax": "555 0100", "owner": 2},
        {"name": "Bo", "code": "unknown"},
        {"name": "Cy", "code": "12"},
        {"name": "Deleted"},
    ]
    client.call("POST", "data/Customer/", customers, expect=201)
    client.call("DELETE", "data/Customer/4/", expect=204)
    client.http.patch("data/Customer/1/", files={"contract": ("Vertrag ä.txt", b"signed\x00\xff")}).raise_for_status()
    client.call("POST", "data/Tag/", [{"name": "gift"}, {"name": "rush"}], expect=201)
    order = {"total": "19.90", "placed": "2031-01-30T14:30:00.000123Z", "details": {"a": [1.5, None]}, "tags": [1, 2]}
    client.call("POST", "data/Order/", {"customer": 1, **order}, expect=201)
    client.call("POST", "data/Memo/", {"text": "Retired with its entity"}, expect=201)
    code = {"entity": "Customer", "attribute": "code"}
    publish(client, {"action": "update_attribute", **code, "changes": {"type": "integer"}})
    client.call("PATCH", "data/Customer/3/", {"code": 13})
    publish(
        client,
        {"action": "remove_attribute", "entity": "Customer", "attribute": "fax"},
        {"action": "remove_entity", "entity": "Memo"},
    )
    clerk = installation.client(server, installation.run("token", "clerk").stdout.strip())
    tickets = store_tickets(client, clerk, publish)
    unfinished = {"baseline_version_id": tickets["after_reshape"], "candidate_yaml": "entities: [unfinished"}
    client.call("PUT", "model/working-copy/", unfinished)
    reader = installation.run("token", "admin", "--read-only", "--entity", "Ticket").stdout.strip()
    tokens = {"admin": client.token, "clerk": clerk.token, "reader": reader}
    counts = {"versions": client.call("GET", "model/versions/")["count"]}
    return {"first_version_id": first, "tokens": tokens, **tickets, **counts}


def store_runs(client):
    answered = client.submit("describe Customer")
    with client.socket(answered) as socket:
        read_events(socket, until="RunCompleted")
    planned = client.submit("add due date (date) to Order", conversation_id=answered["conversation_id"])
    wait_for(client, f"conversations/{planned['conversation_id']}/state/", lambda state: state["plan"])
    assert client.call("GET", f"{run_path(planned)}active/")["active"]

    def greet(name):
        run_id = client.call("POST", "agents/greeter/runs/", {"args": [name]}, expect=202)["run_id"]
        return wait_for(client, f"agents/greeter/runs/{run_id}/", lambda state: state["status"] == "WAITING")

    judged = greet("Ada")
    question = judged["pending_inputs"][0]["request_id"]
    client.call("POST", f"agents/greeter/runs/{judged['run_id']}/inputs/{question}/", {"answer": "Hello"}, expect=202)
    wait_for(client, f"evaluations/?run_id={judged['run_id']}&outcome=VERDICT", lambda page: page["count"])
    waiting = greet("Ada")
    return {"answered": answered, "planned": planned, "judged": judged["run_id"], "waiting": waiting["run_id"]}


def dump_database(file, into):
    with closing(sqlite3.connect(file)) as database:
        text = "\n".join(database.iterdump())
    assert str(file.parent) not in text
    assert str(Path(__file__).parents[2]) not in text
    into.write_bytes(gzip.compress(text.encode(), mtime=0))


def main():
    assert not DATABASE_URL, "The data folder is stored with its SQLite files, so unset DATABASE_URL."
    folder = Path(__file__).with_name(version("dynmodel"))
    with tempfile.TemporaryDirectory() as scratch, closing(Installation(Path(scratch))) as installation:
        installation.use_default_settings()
        installation.env |= SETTINGS
        Path(scratch, "tests").symlink_to(Path(__file__).parents[1])
        server = installation.serve()
        client = installation.client(server, installation.run("token", "admin").stdout.strip())
        facts = store_records(client, installation, server) | store_runs(client)
        facts["experiment"] = store_experiment(client, facts["judged"])
        assert (server.stop(), installation.errors()) == (0, "")

        shutil.rmtree(folder, ignore_errors=True)
        home = Path(scratch, ".dynmodel")
        (folder / "home").mkdir(parents=True)
        for file in home.glob("*.sqlite3"):
            dump_database(file, folder / "home" / f"{file.name}.sql.gz")
        shutil.make_archive(str(folder / "home" / "uploads"), "zip", home / "uploads")
        installation.run("backup", str(folder / "backup.zip")).check_returncode()
        (folder / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    main()
