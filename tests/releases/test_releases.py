"""What each release stored is still whole. A change that fails here needs a migration, not a new fixture."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.releases.make_fixture import SETTINGS, wait_for
from tests.releases.team_data import prove_experiment, prove_tickets
from tests.support.server import read_events, run_path

RELEASES = {file.parent.name: file.parent for file in sorted(Path(__file__).parent.glob("*/facts.json"))}


def test_this_release_has_stored_its_data():
    assert version("dynmodel") in RELEASES, "Run `python -m tests.releases.make_fixture`."


@pytest.mark.parametrize("release", RELEASES)
def test_the_data_folder_of_a_release_opens(installation, release):
    stored, home = RELEASES[release] / "home", installation.folder / ".dynmodel"
    shutil.unpack_archive(stored / "uploads.zip", home / "uploads")
    for dump in stored.glob("*.sql.gz"):
        with closing(sqlite3.connect(home / dump.name.removesuffix(".sql.gz"))) as database:
            database.executescript(gzip.decompress(dump.read_bytes()).decode())
    installation.env = installation.env | SETTINGS | {"DATABASE_URL": ""}
    prove_whole(installation, release)


@pytest.mark.production
@pytest.mark.parametrize("release", RELEASES)
def test_the_backup_of_a_release_loads(installation, release):
    installation.env |= SETTINGS
    loaded = installation.run("load-backup", RELEASES[release] / "backup.zip")
    assert loaded.returncode == 0, loaded.stderr
    prove_whole(installation, release)


def prove_whole(installation, release):
    facts = json.loads((RELEASES[release] / "facts.json").read_text())
    server = installation.serve()
    admin, clerk = (installation.client(server, facts["tokens"][name]) for name in ("admin", "clerk"))
    assert "Password:" not in server.output
    assert (admin.call("GET", "changes/")["count"] == 0) == (release == "0.1.0")
    read_records(admin, clerk, facts)
    bring_a_record_back_from_the_trash(admin)
    finish_the_builders_run(admin, facts)
    finish_the_agents_run(admin, facts)
    if release != "0.1.0":
        prove_experiment(admin, facts)
        prove_tickets(admin, clerk, installation.client(server, facts["tokens"]["reader"]), facts)
    restore_the_first_version(admin, facts)
    assert installation.errors() == ""


def column(client, entity, attribute):
    return [record[attribute] for record in client.call("GET", f"data/{entity}/")["results"]]


def read_records(admin, clerk, facts):
    customer = admin.call("GET", "data/Customer/1/")
    assert admin.http.get(admin.url + customer.pop("contract")).content == b"signed\x00\xff"
    assert customer == {"id": 1, "name": "Zoë Ångström", "code": 7, "owner": 2, "spent": "19.90"}
    assert admin.call("GET", "data/Order/1/") == {
        "id": 1,
        "customer": 1,
        "total": "19.90",
        "status": "new",
        "placed": "2031-01-30T14:30:00.000123Z",
        "details": {"a": [1.5, None]},
        "tags": [1, 2],
    }
    assert column(clerk, "Customer", "code") == [7, None, 13]
    clerk.call("GET", "data/Order/", expect=403)
    admin.call("POST", "data/Order/", {"customer": 1}, expect=400)
    # The fourth was deleted, and its id is not given out again.
    assert admin.call("POST", "data/Customer/", {"name": "Di", "code": 5}, expect=201)["id"] == 5
    numbers = [each["number"] for each in admin.call("GET", "model/versions/")["results"]]
    assert numbers == list(range(facts.get("versions", 3), 0, -1))
    assert admin.call("GET", "model/working-copy/")["candidate_yaml"] == "entities: [unfinished"


def bring_a_record_back_from_the_trash(admin):
    """Its original must come back with it, for the restore of the first version."""
    deletion = admin.http.delete("data/Customer/2/").headers["Change-Set"]
    admin.call("POST", f"change-sets/{deletion}/undo/", {})


def finish_the_builders_run(admin, facts):
    run = facts["planned"]
    conversation = f"conversations/{run['conversation_id']}/"
    messages = admin.call("GET", f"{conversation}messages/")["results"]
    assert [(each["role"], each["outcome"]) for each in messages] == [
        ("USER", None),
        ("ASSISTANT", "ANSWERED"),
        ("USER", None),
    ]
    assert admin.call("GET", f"{run_path(facts['answered'])}history/")["results"][-1]["type"] == "RunCompleted"
    assert [step["action"] for step in admin.call("GET", f"{conversation}state/")["plan"]["steps"]] == ["add_attribute"]
    admin.call("POST", f"{run_path(run)}approve/", expect=202)
    with admin.socket(run) as socket:
        events = read_events(socket, until="RunCompleted")
    assert events[-1]["payload"]["outcome"] == "DRAFT_READY"
    assert [each["sequence"] for each in events] == list(range(1, len(events) + 1))
    assert [each["type"] for each in events].count("PlanProposed") == 1
    admin.call("POST", "model/publish/", admin.call("GET", f"{run_path(run)}draft/"), expect=201)
    assert column(admin, "Order", "due_date") == [None]


def finish_the_agents_run(admin, facts):
    (verdict,) = admin.call("GET", f"evaluations/?run_id={facts['judged']}&evaluator=polite")["results"]
    assert (verdict["evaluator"], verdict["outcome"], verdict["passed"]) == ("polite", "VERDICT", True)
    assert admin.call("GET", f"agents/greeter/runs/{facts['judged']}/trace/")["count"] == 2
    run = f"agents/greeter/runs/{facts['waiting']}/"
    (question,) = admin.call("GET", run)["pending_inputs"]
    admin.call("POST", f"{run}inputs/{question['request_id']}/", {"answer": "Welcome"}, expect=202)
    # Had the replay lost its journal, it would have counted a third visit.
    assert wait_for(admin, run, lambda state: state["finished_at"])["result"] == "Welcome, Ada, on visit 2 of 2"
    judged = f"agents/greeter/runs/{facts['judged']}/"
    last = admin.call("GET", f"{judged}trace/")["results"][-1]["id"]
    fork = admin.call("POST", f"{judged}fork/", {"step_id": last, "args": ["Ada", 1, "Hi"]}, expect=202)["run_id"]
    forked = wait_for(admin, f"agents/greeter/runs/{fork}/", lambda state: state["finished_at"])
    assert (forked["result"], forked["fork"]["keeps_answers"]) == ("Hi, Ada, on visit 1 of 2", True)


def restore_the_first_version(admin, facts):
    body = {"baseline_version_id": admin.call("GET", "model/")["version_id"], "confirm": True}
    admin.call("POST", f"model/versions/{facts['first_version_id']}/restore/", body, expect=201)
    # The first two have not been written since the conversion, so they get their originals back.
    assert column(admin, "Customer", "code") == ["007", "unknown", "13", "5"]
    assert column(admin, "Customer", "fax") == ["555 0100", None, None, None]
    assert column(admin, "Memo", "text") == ["Retired with its entity"]
