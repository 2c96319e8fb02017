"""The runs of an experiment read their own writes, and change nothing real."""

from datetime import timedelta
from uuid import uuid4

import pytest
from channels.db import database_sync_to_async
from django.contrib.auth.models import Group
from django.core.files.base import ContentFile
from django.db import connection
from django.db.models.signals import post_delete, post_save, pre_save
from django.utils import timezone

from agent.builder.isolation import prune_conversations
from agent.evaluation import EvaluationClient
from agent.experiments import DatasetClient, ExperimentClient
from agent.graph import AgentClient, GraphError, get_store
from agent.graph.analytics import Analytics
from agent.graph.engine.retention import prune
from agent.graph.isolation import in_experiment
from agent.graph.models import Run, SandboxEntry, StoreEntry
from agent.records.inbox import Inbox
from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.records import Records
from dynmodel.records.automations.models import Firing
from dynmodel.records.models import Change
from dynmodel.records.sandbox import LAST_REAL_ID
from dynmodel.signals import record_changed
from dynmodel.storage.files import uploads_folder
from dynmodel.storage.models import Counter
from dynmodel.storage.state import current_state
from history.models import Conversation
from tests.support.agents import WAIT, answer, waited
from tests.support.model import publish_yaml

MODEL = """
enumerations: [{name: State, values: [open, paid]}]
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
    permissions: {view: [Sales]}
  - name: Sale
    attributes:
      - {name: number, type: integer, unique: true, default_formula: "next_number()"}
      - {name: price, type: decimal}
      - {name: state, type: enum, enumeration: State, default: open}
      - {name: note, type: string}
      - {name: scan, type: file}
      - {name: tags, type: many, to: Tag}
      - {name: total, type: integer, formula: count(lines)}
    rules: [{name: cheap, check: price < 100}]
    permissions: {view: [Sales], add: [Sales], change: [Sales], delete: [Sales]}
    automations:
      - {name: noted, trigger: create, do: [{set: {note: "'automatic'"}}]}
      - {name: pay, trigger: button, groups: [Sales], do: [{set: {state: "'paid'"}}]}
  - name: Line
    history: {keep_days: 0}
    attributes: [{name: sale, type: reference, to: Sale, on_delete: cascade, reverse: lines}]
    permissions: {view: [Sales], add: [Sales]}
"""
FIRST = LAST_REAL_ID + 1


@pytest.fixture
def sales(database, worker, monkeypatch):
    # The tests answer for themselves, to change the real records while a run waits.
    monkeypatch.setattr("agent.graph.registry.answer_in_experiment", lambda ledger, request: None)
    publish_yaml(MODEL, confirm=True)
    Records("Tag").create({"name": "red"})
    Records("Sale").create([{"price": 1, "tags": [1]}, {"price": 2}])
    Records("Line").create({"sale": 2})
    return Records("Sale")


def start(client, *args, **options):
    with in_experiment(uuid4()):
        return client.start(*args, **options)


def real_data():
    tables = [Records(name).query().results for name in ("Tag", "Sale", "Line")]
    rows = [list(model.objects.values()) for model in (Change, Firing, Counter, StoreEntry)]
    return tables, rows, sorted(uploads_folder().glob("*"))


def refusal(call, *args):
    with pytest.raises((DynmodelError, GraphError)) as caught:
        call(*args)
    return getattr(caught.value, "code", "GRAPH")


def test_a_run_reads_its_own_writes_and_nothing_real_changes(lab, sales, make_user):
    lab.declare_key_value_store("$$seen", str, int)
    get_store("$$seen").put("a", 1)
    get_store("$$seen").put("b", 1)
    agent, heard, before = lab.new_agent("sell"), [], real_data()

    @agent.node("write", to=["read"])
    def write(node, price):
        own = node.records("Sale")
        made = own.create({"price": price, "tags": [1], "scan": ContentFile(b"scan", "s.txt")})
        node.records("Line").create({"sale": made["id"]})
        own.press(made["id"], "pay")
        own.update(1, {"price": price, "tags": []})
        own.delete(2)
        refused = [refusal(own.update, 1, {"price": 100}), refusal(node.records("Tag").create, {})]
        node.get_store("$$seen").update("a", lambda old: old + price)
        node.get_store("$$seen").delete("b")
        node.get_human_input("Go on?", groups=["Sales"])
        node.emit("read", refused, own.change_set)

    @agent.node("read")
    def read(node, refused, deletion):
        own = node.records("Sale")
        rows = [
            [row[name] for name in ("id", "number", "state", "note", "tags", "total")]
            for row in own.query(ordering="id").results
        ]
        facts = {"rows": rows, "refused": refused, "sum": own.summarise(value="sum(price)").results[0]["values"]}
        facts["history"] = [each["action"] for each in own.history(FIRST).results]
        facts["scan"] = own.open_file(FIRST, "scan").read().decode()
        facts["stores"] = [node.get_store("$$seen").get("a"), get_store("$$seen").get("b")]
        facts["lines"] = [each["id"] for each in node.records("Line").query().results]
        own.update(1, {"note": "wrong"})
        edit = own.change_set
        own.undo(edit)
        facts["undone"] = [own.get(1)["note"], refusal(own.undo, edit)]
        node.result(facts | {"marked": node.in_experiment})

    def listen(**kwargs):
        if hasattr(kwargs["sender"], "_entity_class") or "change" in kwargs:
            heard.append(kwargs)

    client, seller = AgentClient("sell"), make_user("seller", groups=["Sales"])
    signals = pre_save, post_save, post_delete, record_changed
    for signal in signals:
        signal.connect(listen)
    try:
        runs = {price: waited(client, start(client, price, user=seller)).run_id for price in (10, 20)}
        assert Inbox(seller).waiting() == []
        for price, run_id in runs.items():
            answer(client, run_id, "yes")
            facts = client.result(run_id, max_wait=WAIT)
            assert float(facts.pop("sum")[0]) == 2 * price
            assert facts == {
                "rows": [[1, 1, "open", "automatic", [], 0], [FIRST, 3, "paid", None, [1], 1]],
                "refused": ["INVALID_ARGUMENT", "PERMISSION_DENIED"],
                "history": ["update", "create"],
                "scan": "scan",
                "stores": [1 + price, None],
                "lines": [FIRST],
                "undone": ["automatic", "CONFLICT"],
                "marked": True,
            }
    finally:
        for signal in signals:
            signal.disconnect(listen)
    assert (real_data(), heard) == (before, [])
    assert (client.runs().count, Analytics(timezone.now() - timedelta(days=1)).by_agent()) == (0, [])
    assert [sales.create({"price": 1})["id"], sales.get(3)["number"]] == [3, 3]
    Run.objects.update(finished_at=timezone.now() - timedelta(days=999))
    assert SandboxEntry.objects.exists()
    prune()
    assert not SandboxEntry.objects.exists()


@pytest.mark.slow
def test_the_real_records_may_change_under_a_run(lab, sales):
    def work(node):
        own = node.records("Sale")
        own.create({"price": 5})
        own.delete(2)
        while node.get_human_input("Again?") == "yes":
            node.stream_chunk([[each["id"], each["number"]] for each in own.query(ordering="id").results])

    client = lab.agent(work)
    run_id, erased = (waited(client, start(client)).run_id for _ in range(2))
    sales.create([{"price": 3}, {"price": 4}])
    answer(client, run_id, "yes")
    waited(client, run_id)
    publish_yaml(MODEL.replace("- {name: note,", "- {name: more, type: date}\n      - {name: note,"), confirm=True)
    answer(client, run_id, "yes")
    assert [each.value for each in client.stream(run_id)] == [[[1, 1], [4, 4], [FIRST, 3]]]
    assert "A publish has changed" in client.state(run_id).error
    # Only the cascade has reached this record.
    Records("Line").erase(1)
    assert (client.state(erased).status, SandboxEntry.objects.exists()) == ("CANCELLED", False)


def test_writes_that_would_be_real_are_refused(lab, sales, root):
    idle = lab.agent(lambda node: node.get_human_input("Well?"), "idle")
    real = waited(idle, idle.start()).run_id
    idle.cancel(over := idle.start())
    judging = EvaluationClient().start("equals-expected", over).id
    DatasetClient().create("cases", "idle")
    model = current_state().classes["Sale"].model

    def raw():
        with connection.cursor() as cursor:
            cursor.execute("delete from auth_user")

    calls = [
        lambda: Records("Sale").create({"price": 1}),
        lambda: model.objects.update(price=9),
        lambda: model.objects.get(pk=1).delete(),
        lambda: Group.objects.create(name="New"),
        lambda: idle.cancel(real),
        lambda: AgentClient("dynmodel-evaluation").cancel(judging),
        lambda: EvaluationClient().start("equals-expected", over, {"partial": True}),
        lambda: EvaluationClient().rate(over, passed=True, user=root),
        lambda: EvaluationClient().remove_rating(over, user=root),
        lambda: DatasetClient().create("more", "idle"),
        lambda: DatasetClient().delete("cases"),
        lambda: ExperimentClient().start("cases"),
        lambda: ExperimentClient().cancel(uuid4()),
        lambda: ExperimentClient().delete(uuid4()),
        raw,
    ]

    async def child(node):
        refused = [await database_sync_to_async(refusal, thread_sensitive=False)(call) for call in calls[3:4]]
        node.result([node.in_experiment, node.records("Sale").query().count, refused])

    def work(node):
        own = node.records("Sale")
        own.create({"price": 1})
        below = node.get_agent_client("child").invoke()
        node.result([[refusal(call) for call in calls], refusal(own.erase, 1), below, idle.start()])

    lab.agent(child)
    client, before = lab.agent(work), real_data()
    run_id = start(client, metadata={"experiment_id": None})
    refused, erasure, below, started = client.result(run_id, max_wait=WAIT)
    assert (refused, erasure, below) == (["GRAPH"] * len(calls), "PERMISSION_DENIED", [True, 3, ["GRAPH"]])
    assert idle.state(started).experiment_id == client.state(run_id).experiment_id is not None
    assert (real_data(), Group.objects.filter(name="New").exists()) == (before, False)
    assert idle.state(real).status == "WAITING"


@pytest.mark.slow
def test_the_builder_leaves_nothing_that_users_see(database, chat, service, api):
    with in_experiment(uuid4()):
        run = chat.submit("create entity Walrus", "AUTOMATIC")
    assert chat.end(run)["outcome"] == "DRAFT_READY"
    assert service.get_conversations().count == 0
    lists = "history/conversation", "history/message", "history/historyrecord", "agent/draft", "agent/run"
    for name in lists:
        assert api.client.get(f"/admin/dynmodel_{name}/").context["cl"].result_count == 0
    assert api.client.get(f"/admin/dynmodel_agent/run/{run['run_id']}/change/").status_code == 200
    with pytest.raises(InvalidArgumentError, match="both real runs"):
        chat.submit("add entity Seal with name string")
    service.close_conversation_session(conversation_id=chat.conversation_id)
    prune_conversations()
    assert Conversation.objects.count() == 1
    Run.objects.all().delete()
    chat.conversation_id = None
    chat.finish("help")
    with in_experiment(uuid4()), pytest.raises(InvalidArgumentError, match="both real runs"):
        chat.submit("help")
    prune_conversations()
    assert [each.id for each in Conversation.objects.all()] == [chat.conversation_id]
