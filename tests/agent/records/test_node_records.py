import threading
from uuid import uuid5

import pytest
from django.contrib.auth.models import AnonymousUser
from django.core.files.base import ContentFile
from django.db import OperationalError
from django.utils import timezone
from pydantic_core import to_json

from agent.automations.models import Delivery
from agent.automations.outbox import AGENT_NAME
from agent.evaluation.evaluators import by_id
from agent.graph import AgentClient, RunFailedError
from agent.graph.engine.ledger import Ledger
from agent.graph.models import JournalEntry, NestedOperation, Run, Task
from agent.records.erasure import empty_ended_runs
from agent.records.node_records import NodeRecords
from agent.service import DynamicModelAgentService
from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.records import Records
from dynmodel.records.automations.running import MAX_DEPTH
from dynmodel.storage.state import current_state
from dynmodel.tokens.scopes import TokenScope, with_scope
from tests.support.agents import WAIT, answer, ended, operations, waited
from tests.support.server import eventually


def settle(delivery):
    while Delivery.objects.filter(id=delivery.id, status__in=Delivery.OPEN).exists():
        for run_id in Delivery.objects.exclude(run_id=None).values_list("run_id", flat=True):
            ended(AgentClient(AGENT_NAME), run_id)
    return Delivery.objects.get(id=delivery.id)


def test_it_has_every_method_of_records():
    assert {name for name in vars(Records) if name[0] != "_"} == {name for name in vars(NodeRecords) if name[0] != "_"}


def test_reads_and_refusals_replay_and_writes_happen_once(lab, bookings, make_user, api, monkeypatch):
    seller, passes = make_user("seller", groups=["Sales"]), []
    first = bookings.create({"number": "A", "days": 1, "price": "1.50", "margin": 7, "extra": {"share": 0.5}})
    bookings.create({"number": "hidden"})
    Records("Guest").create({"name": "Ann", "scan": ContentFile(b"first", "scan.txt")})

    def work(node):
        own = node.records("Booking")
        seen = [own.get(1), own.query().results, own.summarise(value="count()").results, own.buttons([1])]
        with node.records("Guest").open_file(1, "scan") as file:
            seen.append(file.read())
        seen += [own.update(1, {"days": 2}, if_match=own.etag), own.change_set, own.history(1).count]
        seen.append(own.create({"number": str(timezone.now())}))
        own.create({"number": "dry"}, dry_run=True)
        try:
            own.update(1, {"days": 99})
        except InvalidArgumentError as error:
            seen.append(error.as_json())
        passes.append(seen)
        node.get_human_input("Go on?")
        node.result(own.get(1)["days"])

    client = lab.agent(work)
    expected = Records("Booking", seller).get(1)
    run_id = waited(client, client.start(user=seller)).run_id
    bookings.update(1, {"days": 5})
    Records("Guest").update(1, {"scan": ContentFile(b"second", "scan.txt")})
    answer(client, run_id, "yes")
    assert client.result(run_id, max_wait=WAIT) == 5
    assert passes[0] == passes[1]
    got, listed, *_, refusal = passes[0]
    assert (got, listed, "margin" in got, got["price"]) == (expected, (expected,), False, first["price"])
    assert (refusal["code"], bool(refusal["fields"]), passes[0][4]) == ("INVALID_ARGUMENT", True, b"first")
    assert bookings.query().count == 3
    change = bookings.history(1).results[1]
    assert (change["actor"], change["source"]) == ("seller", f"agent:work:{run_id}")
    assert f"Agent “work”, run {str(run_id)[:8]}" in api.client.get("/admin/dyn/booking/1/history/").text
    written, _, _, refused = operations(client, run_id, "DB_WRITE")
    assert written.info == {"operation": "update", "entity": "Booking", "ids": [1], "change_set": change["change_set"]}
    assert refused.info["failure"] == refusal["message"]

    # A deadlock as the entry is recorded takes the write back with it, and both are made again.
    cause = type("Deadlock", (Exception,), {"sqlstate": "40P01"})()
    add, causes = Ledger.add_nested_op, [cause]

    def deadlock_once(*args):
        if causes:
            raise OperationalError from causes.pop()
        add(*args)

    monkeypatch.setattr(Ledger, "add_nested_op", deadlock_once)
    lab.agent(lambda node: node.result(node.records("Booking").create({"number": "B"}))).invoke(max_wait=WAIT)
    assert (causes, bookings.query(number="B").count) == ([], 1)

    # A node whose run has been cancelled writes nothing.
    started, cancelled, left = (threading.Event() for _ in range(3))

    def late(node):
        started.set()
        cancelled.wait(60)
        try:
            node.records("Booking").create({"number": "late"})
        finally:
            left.set()

    client = lab.agent(late)
    run_id = client.start()
    assert started.wait(60)
    client.cancel(run_id)
    cancelled.set()
    assert left.wait(60)
    assert bookings.query(number="late").count == 0


@pytest.mark.slow
def test_a_run_has_the_rights_that_its_user_has_now(lab, bookings, make_user, api_for):
    def attempt(node, entity="Booking", id=None):
        try:
            node.result(bool(node.records("Guest").create({"name": "New"})))
        except DynmodelError as error:
            node.result(error.code)

    def parent(node):
        node.get_human_input("Now?")
        node.result(node.get_agent_client("approve").invoke())

    child, client = lab.agent(attempt, "approve"), lab.agent(parent)

    def outcome(run_id, meanwhile=lambda: None):
        waited(client, run_id)
        meanwhile()
        answer(client, run_id, "yes")
        return client.result(run_id, max_wait=WAIT)

    kept, moved, idle, gone = (make_user(name, groups=["Sales"]) for name in ("kept", "moved", "idle", "gone"))
    idle.is_active = False
    assert [outcome(client.start(user=kept)), outcome(client.start())] == [True, True]
    for user, change in ((moved, moved.groups.clear), (idle, idle.save), (gone, gone.delete), (AnonymousUser(), str)):
        assert outcome(client.start(user=user), change) == "PERMISSION_DENIED"
    by_manager = api_for(make_user("manager", manager=True)).json("POST", "agents/parent/runs/", {}, 202)
    assert outcome(by_manager["run_id"]) == "PERMISSION_DENIED"

    with_scope(kept, TokenScope(entities=frozenset([current_state().entity_class("Booking").entity.uid])))
    assert outcome(client.start(user=kept)) == "PERMISSION_DENIED"
    Records("Booking", kept).press(bookings.create({"number": "A"})["id"], "approve")
    delivery = Delivery.objects.get()
    settle(delivery)
    assert child.result(delivery.agent_run_id, max_wait=WAIT) == "PERMISSION_DENIED"


def test_no_way_of_starting_a_run_leaves_its_user_out(lab, worker, make_user, api_for):
    user, later = make_user("mia", manager=True), lab.agent(lambda node, way: node.result(way), "later")
    starter = lab.new_agent("starter")
    starter.on_start(lambda run: later.start("on_start"))
    starter.on_finish(lambda run: later.start("on_finish"))
    lab.after_finish(lambda agent: agent == "starter")(lambda run: later.start("after_finish"))

    @starter.node("only")
    def start_others(node):
        later.start("node")
        node.when_done(lambda: later.start("when_done"))
        node.result(None)

    api = api_for(user)
    run_id = api.json("POST", "agents/starter/runs/", {}, 202)["run_id"]
    eventually(lambda: later.runs().count == 5)
    api.json("POST", "evaluations/", {"evaluator": next(iter(by_id)), "run_id": run_id}, 202)
    service = DynamicModelAgentService(actor=user)
    service.submit_message(text="help", plan_approval_mode="MANUAL")
    assert len(set(Run.objects.values_list("agent"))) == 4
    assert set(Run.objects.values_list("user_key", flat=True)) == {str(user.pk)}


@pytest.mark.slow
def test_a_loop_of_agents_and_automations_stops(lab, bookings):
    def extend(node, entity, id):
        node.result(node.records(entity).update(id, {"margin": node.records(entity).get(id)["margin"] + 1}))

    def hand_on(node, entity, id):
        node.when_done(lambda: client.start(entity, id, run_id=uuid5(node.run_id, "next")))
        node.result(None)

    client = lab.agent(extend, "further")
    lab.agent(hand_on, "extend")
    bookings.update(bookings.create({"margin": -1})["id"], {"margin": 0})
    eventually(Delivery.objects.filter(status=Delivery.Status.FAILED).exists)
    eventually(lambda: not Run.objects.filter(finished_at=None).exists())
    assert Delivery.objects.count() == MAX_DEPTH + 1
    assert bookings.get(1)["margin"] == MAX_DEPTH


@pytest.mark.slow
def test_a_run_on_records_is_private_and_erasure_empties_it(lab, bookings, make_user, api_for, root):
    owner, other = (make_user(name, groups=["Sales"], manager=True) for name in ("owner", "other"))
    Records("Guest").create({"name": "Secret guest"})
    bookings.create([{"number": "Secret number"}, {"number": "B", "guest": 1}])

    def quote(node, id):
        text = str(node.records("Booking").get(id))
        node.stream_chunk(text)
        node.result([text, node.get_human_input(text)])

    lab.agent(quote)
    client = lab.agent(lambda node, id: node.result(node.get_agent_client("quote").invoke(id)), "outer")
    done, waiting, unsure = (waited(client, client.start(id, user=owner)).run_id for id in (1, 1, 2))
    answer(client, done, "yes")
    ended(client, done)
    [question] = client.state(waiting).pending_inputs
    paths = [f"agents/outer/runs/{done}/{end}" for end in ("", "trace/", "operations/")]
    paths.append(f"agents/quote/runs/{question.run_id}/")
    pages = ["run/", f"run/{done}/change/", "humaninput/", f"humaninput/{question.request_id}/change/"]
    for user, may in ((owner, True), (root, True), (other, False)):
        api = api_for(user)
        assert {api("GET", path).status_code for path in paths} == {200 if may else 403}
        assert api.json("GET", "agents/outer/runs/")["count"] == (3 if may else 0)
        shown = "".join(api.client.get(f"/admin/dynmodel_agent/{page}").text for page in pages)
        assert ("Secret" in shown) is may

    def stored():
        return to_json([list(each.objects.values()) for each in (Run, Task, JournalEntry, NestedOperation)]).decode()

    bookings.erase(1)
    assert "Secret number" not in stored()
    assert (list(client.stream(done, client.state(done).last_sequence)), client.state(done).result) == ([], None)
    with pytest.raises(RunFailedError, match="erased"):
        client.result(waiting, max_wait=WAIT)

    # Through a formula it may have read any guest, so it is spared until it has ended.
    Records("Guest").erase(1)
    answer(client, unsure, "yes")
    ended(client, unsure)
    empty_ended_runs()
    assert "Secret" not in stored()
