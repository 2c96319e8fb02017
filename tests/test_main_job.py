"""From a chat message to tables and an API, over HTTP and a websocket, against a real `dynmodel serve`."""

import json
import sqlite3
from contextlib import closing

import psycopg
import pytest
from websockets.exceptions import ConnectionClosedOK

from tests.support import shop
from tests.support.server import read_events, run_path


def chat_and_publish(client, text, conversation_id=None):
    run = client.submit(text, conversation_id=conversation_id)
    live = client.call("GET", "model/")
    with client.socket(run) as socket:
        events = read_events(socket, until="PlanProposed")
        assert client.call("GET", run_path(run) + "active/") == {"active": True}
        client.call("POST", run_path(run) + "approve/", expect=202)
        events += read_events(socket, until="RunCompleted")
        with pytest.raises(ConnectionClosedOK):
            socket.recv()
    assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
    assert events[-1]["payload"]["outcome"] == "DRAFT_READY"
    assert client.call("GET", "model/") == live, "the agent must not publish"

    draft = client.call("GET", run_path(run) + "draft/")
    review = client.call("POST", "model/review/", draft)
    assert (review["valid"], review["has_changes"]) == (True, True)
    published = client.call("POST", "model/publish/", draft, expect=201)
    publication = {
        "baseline_version_id": draft["baseline_version_id"],
        "published_version_id": published["version_id"],
    }
    client.call("POST", f"conversations/{run['conversation_id']}/publications/", publication, expect=201)
    return run, events, review


def foreign_keys_of_order(installation):
    if installation.database:
        with psycopg.connect(installation.env["DATABASE_URL"]) as connection:
            return connection.execute(
                "SELECT confrelid::regclass::text FROM pg_constraint "
                "WHERE conrelid = 'dyn_order'::regclass AND contype = 'f'"
            ).fetchall()
    with closing(sqlite3.connect(installation.folder / ".dynmodel" / "db.sqlite3")) as connection:
        return connection.execute("SELECT \"table\" FROM pragma_foreign_key_list('dyn_order')").fetchall()


@pytest.mark.parametrize("planner", ["commands", "language model"])
def test_a_rest_client_does_the_whole_job(installation, scripted_model, planner):
    first, second, env = shop.FIRST_COMMANDS, shop.SECOND_COMMANDS, {}
    if planner == "language model":
        first, second = shop.FIRST_WORDS, shop.SECOND_WORDS
        env = {"DYNMODEL_LLM": "scripted", "DYNMODEL_LLM_BASE_URL": f"{scripted_model.url}/v1"}
        scripted_model.say(shop.FIRST_PLAN, shop.SECOND_PLAN)
    if not env:
        installation.use_default_settings()
    server = installation.serve(**env)
    client = installation.client(server, None if env else installation.run("token", "admin").stdout.strip())
    client.call("GET", "data/Customer/", expect=404)

    run, events, review = chat_and_publish(client, first)
    assert [each["name"] for each in review["previews"]] == ["Customer", "Order"]
    assert foreign_keys_of_order(installation) == [("dyn_customer",)]
    customer = {"name": "Harbour Cafe", "email": "harbour@example.com", "credit_limit": "250.50"}
    assert client.call("POST", "data/Customer/", customer, expect=201) == {"id": 1, **customer}
    client.call("POST", "data/Order/", {"customer": 1, "total": 19.9, "status": "paid"}, expect=201)

    _, _, review = chat_and_publish(client, second, run["conversation_id"])
    assert [each["kind"] for each in review["changes"]] == ["renamed", "added"]
    assert client.call("GET", "data/Customer/")["results"] == [
        {"id": 1, "name": "Harbour Cafe", "contact_email": "harbour@example.com", "credit_limit": "250.50"}
    ]
    assert client.call("GET", "data/Order/1/") == {
        "id": 1,
        "total": "19.90",
        "status": "paid",
        "customer": 1,
        "due_date": None,
    }

    messages = client.call("GET", f"conversations/{run['conversation_id']}/messages/")["results"]
    assert [each["role"] for each in messages] == ["USER", "ASSISTANT", "SYSTEM"] * 2
    replay = client.http.get(run_path(run) + "events/", headers={"Accept": "text/event-stream", "Last-Event-ID": "2"})
    assert [json.loads(line[6:]) for line in replay.text.splitlines() if line.startswith("data: ")] == events[2:]
    assert len(scripted_model.requests) == (2 if env else 0)
    assert "Harbour" not in json.dumps(scripted_model.requests)
    assert server.stop() == 0
    assert installation.errors() == ""
