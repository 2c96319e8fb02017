"""`Idempotency-Key`: one write and one answer for each key, and no value that outlives its record or its reader."""

from datetime import timedelta
from functools import partial

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.test.client import encode_multipart
from django.utils import timezone

from agent.graph import AgentClient
from dynmodel.models import IdempotencyKey
from dynmodel.publishing import purge
from dynmodel.records import Records, read_changes
from dynmodel.records.changelog.pruning import prune_history
from dynmodel.storage.files import uploads_folder
from dynmodel.storage.state import current_state
from dynmodel.tokens.scopes import TokenScope
from dynmodel.tokens.store import create_token
from history.models import Conversation
from tests.support.contention import meanwhile
from tests.support.model import change, publish_yaml, values
from tests.support.server import DATABASE_URL
from tests.support.threads import race

MODEL = """
entities:
  - name: Customer
    attributes:
      - {name: name, type: string, unique: true}
      - {name: owner, type: reference, to: auth.User, default_formula: user()}
      - {name: credit, type: integer, permissions: {view: [Accounts]}}
      - {name: scan, type: file}
    permissions:
      add: [Sales, Forms]
      change: [{group: Sales, where: owner = user()}]
      delete: [Sales]
  - name: Visit
    attributes:
      - {name: note, type: string}
      - {name: customer, type: reference, to: Customer, on_delete: set_null}
      - {name: guests, type: many, to: Customer}
      - {name: host, type: string, formula: customer.name}
    permissions: {view: [Sales], add: [Sales]}
  - name: Secret
    attributes: [{name: text, type: string}]
    history: {keep_days: 0}
"""


@pytest.fixture
def sam(make_user):
    publish_yaml(MODEL)
    return make_user("sam", groups=["Sales", "Accounts"])


def sender(user, **scope):
    token = create_token(user, scope=TokenScope(**scope))

    def send(key, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": key}
        return getattr(Client(), method.lower())(f"/api/v1/{path}", body or {}, content_type, headers=headers)

    return send


def answer(response):
    return response.status_code, response.content, response.get("Change-Set"), response.get("ETag")


def stored_text():
    return str(list(IdempotencyKey.objects.values_list("outline", "values")))


def test_every_write_is_done_once_and_answered_alike(sam, root):
    send, sent = sender(root), []

    def twice(*request):
        first, count = send(str(len(sent)), *request), read_changes().count
        second = send(str(len(sent)), *request)
        assert first.status_code < 300, first.content
        assert (answer(second), read_changes().count) == (answer(first), count), request
        assert (first.get("Idempotent-Replayed"), second["Idempotent-Replayed"]) == (None, "true")
        sent.append(first)
        return first

    twice("POST", "data/Customer/", {"name": "Ann"})
    twice("POST", "data/Customer/", [{"name": "Bob"}, {"name": "Cy"}])
    twice("PATCH", "data/Customer/1/", {"credit": 1})
    twice("PUT", "data/Customer/1/", {"credit": 2})
    twice("PATCH", "data/Customer/", [{"id": 2, "credit": 3}])
    twice("PUT", "data/Customer/?key=name", [{"name": "Di"}])
    twice("DELETE", "data/Customer/1/")
    deleted = twice("POST", "data/Customer/delete/", {"ids": [2, 3]})
    twice("POST", f"change-sets/{deleted['Change-Set']}/undo/")
    # The first answer, although the record has been changed and deleted since.
    assert answer(send("0", "POST", "data/Customer/", {"name": "Ann"})) == answer(sent[0])
    twice("POST", "data/Customer/3/erase/")

    def upload(path, name, boundary, content):
        body = encode_multipart(boundary, {name: SimpleUploadedFile("a.csv", content)})
        return answer(send(path, "POST", path, body, f"multipart/form-data; boundary={boundary}"))

    for path, name in [("data/Customer/", "scan"), ("data/Customer/import/", "file")]:
        assert upload(path, name, "one", b"name\nEd\n") == upload(path, name, "two", b"name\nEd\n")
        assert upload(path, name, "one", b"name\nFay\n")[0] == 409
    assert [each.read_bytes() for each in uploads_folder().glob("*/*")] == [b"name\nEd\n"]
    assert values("Customer", "name") == ["Bob", "Di", None, "Ed"]


def test_a_key_is_one_users_for_one_request_and_one_day(sam, root, monkeypatch):
    send, create = sender(sam), ("POST", "data/Visit/", {"note": "a"})

    # Neither a refusal, nor a dry run, nor a failure after the write uses it up.
    assert send("k", "POST", "data/Visit/", {"nope": 1}).status_code == 400
    assert send("k", "POST", "data/Visit/?dry_run=true", {"note": "b"}).status_code == 201
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr("dynmodel.api.idempotency._store", lambda *given: 1 / 0)
        send("k", *create)
    assert values("Visit", "note") == []

    first, second = race(partial(send, "k", *create), partial(send, "k", *create))
    assert (first.status_code, answer(first), values("Visit", "note")) == (201, answer(second), ["a"])
    for other in [("POST", "data/Visit/", {"note": "b"}), ("POST", "data/Customer/", {"note": "a"})]:
        assert "used for another request" in send("k", *other).json()["message"]
    assert [send(key, *create).status_code for key in ("", "k" * 256)] == [400, 400]
    assert sender(root)("k", *create).json()["id"] != first.json()["id"]

    IdempotencyKey.objects.update(created_at=timezone.now() - timedelta(hours=25))
    assert send("k", "POST", "data/Visit/", {"note": "b"}).status_code == 201
    prune_history()
    assert IdempotencyKey.objects.count() == 1


def test_a_replay_shows_only_what_the_caller_may_still_see(sam, root, make_user):
    send = sender(sam)
    customer = ("c", "POST", "data/Customer/", {"name": "Ann", "credit": 5})
    visit = ("v", "POST", "data/Visit/", {"note": "a", "customer": 1, "guests": [1]})
    first_customer, first_visit = send(*customer).json(), send(*visit).json()
    assert (first_visit["host"], send(*visit).json()) == ("Ann", first_visit)

    undo = ("u", "POST", f"change-sets/{send('d', 'DELETE', 'data/Customer/1/')['Change-Set']}/undo/")
    sam.is_superuser = True
    sam.save()
    assert "Ann" in str(send(*undo).json()["changes"])
    sam.is_superuser = False
    sam.save()

    only_visits = sender(sam, entities=frozenset([current_state().classes["Visit"].entity.uid]))
    assert only_visits(*customer).status_code == sender(sam, read_only=True)(*visit).status_code == 403
    assert "Ann" not in only_visits(*undo).text
    assert only_visits(*visit).json() == {"id": 1, "note": "a", "customer": 1, "guests": [1]}
    sam.groups.remove(sam.groups.get(name="Accounts"))
    assert send(*customer).json() == {name: value for name, value in first_customer.items() if name != "credit"}
    Records("Customer").update(1, {"owner": root.pk})
    assert (send(*customer).json(), send(*customer).get("ETag")) == ({"id": 1}, None)
    assert send(*visit).json() == first_visit | {"guests": [], "host": None}
    sam.groups.clear()
    assert send(*visit).json() == {"id": 1}

    # Whoever may only add gets the record in the first answer, and so in the second.
    form, request = sender(make_user("form", groups=["Forms"])), ("f", "POST", "data/Customer/", {"name": "Web"})
    assert answer(form(*request)) == answer(form(*request))


def test_no_value_outlives_an_erasure_a_purge_or_a_history_without_values(sam, root):
    send = sender(root)
    secret = ("s", "POST", "data/Secret/", {"text": "Hush"})
    assert answer(send(*secret)) == answer(send(*secret))
    assert "Hush" not in stored_text()

    customer, visit = ("c", "POST", "data/Customer/", {"name": "Ann"}), ("v", "POST", "data/Visit/", {"customer": 1})
    assert (send(*customer).json()["name"], send(*visit).json()["host"]) == ("Ann", "Ann")
    Records("Customer").erase(1, dry_run=True)
    assert stored_text().count("Ann") == 2
    Records("Customer").erase(1)
    assert "Ann" not in stored_text()
    assert (send(*customer).json(), send(*visit).json()["host"]) == ({"id": 1}, None)
    assert (values("Customer", "id"), values("Visit", "id")) == ([], [1])

    noted = ("n", "POST", "data/Visit/", {"note": "Gossip"})
    send(*noted)
    change({"action": "remove_attribute", "entity": "Visit", "attribute": "note"}, confirm=True)
    assert "note" not in send(*noted).json()
    purge(True)
    assert "Gossip" not in stored_text()


@pytest.mark.skipif(not DATABASE_URL, reason="SQLite has one writer at a time")
def test_a_repeat_and_an_erasure_wait_for_an_answer_that_is_on_its_way(sam, root):
    send, first = sender(root), []
    Records("Customer").create({"name": "Ann"})
    Records("Visit").create({"customer": 1})

    def edit(key):
        first.append(send(key, "PATCH", "data/Visit/1/", {"note": key}))
        return first[-1]

    has_waited, repeat = meanwhile(partial(edit, "a"), partial(edit, "a"))
    assert (has_waited, answer(repeat), repeat["Idempotent-Replayed"]) == (True, answer(first[0]), "true")
    assert meanwhile(partial(edit, "b"), partial(Records("Customer").erase, 1)) == (True, {"Customer": 1})
    assert "Ann" not in stored_text()


def test_a_run_is_started_once(lab, root):
    def double(node, number: int):
        node.result(number * 2)

    lab.agent(double)
    send = sender(root)
    for path, body, other in [
        ("agents/double/runs/", {"args": [1]}, {"args": [2]}),
        ("runs/", {"text": "Hello", "plan_approval_mode": "MANUAL"}, {"text": "Hi", "plan_approval_mode": "MANUAL"}),
    ]:
        first, second = race(*[partial(send, path, "POST", path, body)] * 2)
        assert (first.status_code, first.content) == (second.status_code, second.content) == (202, first.content)
        assert send(path, "POST", path, other).status_code == 409
    assert AgentClient("double").runs().count == Conversation.objects.count() == 1
