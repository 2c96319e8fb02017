import sys
import threading
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.utils import timezone
from pydantic import BaseModel, Field, SecretStr, computed_field

from agent.graph import (
    AgentClient,
    AgentNode,
    Aggregator,
    DetachedNode,
    GraphError,
    InputTimeoutError,
    InputUnavailableError,
    NodeError,
    RunFailedError,
)
from agent.graph.engine import queue, recovery, retention
from agent.graph.engine.execution import run_task
from agent.graph.models import Run, Task
from tests.support.agents import WAIT, answer, ended, operations, streamed, waited
from tests.support.threads import race


class Guest(BaseModel):
    name: str


class Fussy(BaseModel, strict=True, extra="forbid"):
    when: datetime
    user_id: int = Field(0, serialization_alias="userId")
    limit: float | None = None

    @computed_field
    def double(self) -> int:
        return self.user_id * 2


def test_a_model_arrives_as_it_was_sent_and_reaches_clients_in_its_public_form(lab, worker):
    lab.declare_key_value_store("$$fussy", str, Fussy)
    sent = Fussy(when=datetime(2020, 1, 1, tzinfo=UTC), user_id=7)

    def keep(node, given: Fussy):
        node.get_store("$$fussy").put("key", given)
        assert given == node.get_store("$$fussy").get("key") == sent
        node.result(given)

    assert lab.agent(keep).invoke(sent, max_wait=WAIT) == sent.model_dump(mode="json", by_alias=True)


def test_emits_run_in_parallel_and_the_first_result_wins(lab, worker):
    both = threading.Barrier(2)

    def fork(node: AgentNode, guest: Guest | None = None):
        if guest:
            both.wait(60)
            node.result(guest.name)
            node.result("second")
        else:
            node.emit("only", Guest(name="a"))
            node.emit("only", {"name": "b"})

    assert lab.agent(fork).invoke(max_wait=WAIT) in ("a", "b")
    assert sorted(Task.objects.values_list("status", flat=True)) == ["CANCELLED", "DONE", "DONE"]


def test_a_run_that_goes_wrong_fails_and_says_why(lab, worker):
    def refuse(node):
        node.emit("only", "never")
        raise NodeError("No.", code="REFUSED")

    def wait_in_a_transaction(node):
        with transaction.atomic():
            node.get_human_input("Well?")

    tricks = {
        "none of them gave a result": lambda node: None,
        "limit of 5 steps": lambda node: node.emit("only", "limit of 5 steps"),
        "'elsewhere'": lambda node: node.emit("elsewhere"),
        "only JSON": lambda node: node.result(object()),
        "2,000,000 bytes": lambda node: node.result("x" * 2_000_000),
        "NaN": lambda node: node.result(float("nan")),
        "100 levels": lambda node: node.result(eval("[" * 102 + "]" * 102)),
        "No.": refuse,
        "SystemExit: 3": lambda node: sys.exit(3),
        "inside `once`": lambda node: node.once("x", lambda: node.get_human_input("Well?")),
        "inside a transaction": wait_in_a_transaction,
        "no store named '$$x'": lambda node: node.get_store("$$x"),
        "too many positional": lambda node: node.emit("only", 1, 2),
        "cannot hold a secret": lambda node: node.emit("only", [SecretStr("hunter2")]),
        "cannot hold inf": lambda node: node.emit("only", Fussy(when=datetime.now(UTC), limit=float("inf"))),
        "has returned": lambda node: node.when_done(lambda: node.stream_chunk(1)),
        "no_such_table": lambda node: node.when_done(
            lambda: connection.cursor().execute("SELECT 1 FROM no_such_table")
        ),
        "not one of STORE_READ": lambda node: node.record_nested_op("NAP", 0, 1, {}),
    }
    lab.new_agent("tricks", max_steps=5).node("only", to=["only"])(lambda node, name: tricks[name](node))
    client = AgentClient("tricks")
    for words, run_id in {words: client.start(words) for words in tricks}.items():
        with pytest.raises(RunFailedError) as raised:
            client.result(run_id, max_wait=WAIT)
        assert words in str(raised.value)
    assert not [args for args in Task.objects.values_list("args", flat=True) if args == ["never"]]


def test_a_graph_is_checked_as_it_is_defined(lab):
    def check(*nodes):
        agent = lab.new_agent(uuid4().hex)
        for name, to, of in nodes:
            (agent.aggregation(name, of=of, to=to) if of else agent.node(name, to=to))(lambda node, value: None)
        agent.check()

    for words, nodes in {
        "no nodes": [],
        "already has a node": [("a", [], None), ("a", [], None)],
        "'nowhere', which is not": [("a", ["nowhere"], None)],
        "'gone', which is not": [("a", [], None), ("sum", [], "gone")],
        "without 'b'": [("a", ["sum", "b"], None), ("b", [], None), ("sum", [], "b")],
        "leads back to 'a'": [("a", ["b"], None), ("b", ["a"], None), ("sum", [], "a")],
        "inside 'inner'": [("a", ["b"], None), ("b", ["outer"], None), ("inner", [], "b"), ("outer", [], "a")],
    }.items():
        with pytest.raises(GraphError, match=words):
            check(*nodes)
    lab.new_agent("twice")
    for words, define in {
        "already an agent": lambda: lab.new_agent("twice"),
        "goes into addresses": lambda: lab.new_agent("a/b"),
        "needs five fields": lambda: lab.periodic("p", cron="every day"),
        "is a timedelta": lambda: lab.new_agent("slow", timeout=5),
        r"starts with \$\$": lambda: lab.declare_key_value_store("plain", str, int),
        "only JSON": lambda: lab.declare_key_value_store("$$locks", str, threading.Event),
    }.items():
        with pytest.raises(GraphError, match=words):
            define()


def test_aggregations_nest_keep_the_order_of_the_emits_and_may_get_nothing(lab, worker):
    agent, last_has_gone = lab.new_agent("tables"), threading.Event()

    @agent.node("table", to=["row"])
    def table(node, rows):
        for row in rows:
            node.emit("row", row)
        return "caption"

    @agent.node("row", to=["cell"])
    def row(node, cells):
        for cell in cells:
            node.emit("cell", cell)

    @agent.node("cell", to=["row_sum"])
    def cell(node, number):
        assert number != 1 or last_has_gone.wait(60)
        node.emit("row_sum", number)

    @agent.aggregation("row_sum", of="row", using="sum", to=["sums"])
    def row_sum(node, total):
        node.emit("sums", total)
        if total == 40:
            node.when_done(last_has_gone.set)

    agent.aggregation("sums", of="table")(lambda node, sums, caption: node.result([caption, sums]))
    client = AgentClient("tables")
    assert client.invoke([[1, 2], [], [40]], max_wait=WAIT) == ["caption", [3, 0, 40]]
    assert client.invoke([], max_wait=WAIT) == ["caption", []]


def test_a_merge_and_a_custom_aggregation_can_be_gone_round_in_a_cycle(lab, worker):
    agent = lab.new_agent("rounds")
    agent.node("a", to=["merged"])(lambda node, n: [node.emit("merged", {key: n}) for key in "xy"])
    agent.aggregation("merged", of="a", using="merge", to=["b"])(lambda node, merged: node.emit("b", merged))
    agent.node("b", to=["product"])(lambda node, merged: [node.emit("product", *each) for each in merged.items()])

    @agent.aggregation("product", of="b", using=Aggregator(lambda: 1, lambda so_far, key, n: so_far * n), to=["a"])
    def product(node, value):
        node.emit("a", value) if value < 10 else node.result(value)

    assert AgentClient("rounds").invoke(2, max_wait=WAIT) == 16


def test_each_question_gets_its_own_answer_and_a_second_one_is_refused(lab, worker):
    agent = lab.new_agent("survey")
    agent.node("split", to=["ask"])(lambda node: [node.emit("ask", name) for name in "ab"])

    @agent.node("ask", to=["join"])
    def ask(node, name):
        node.emit("join", [node.get_human_input("Again?", chunk=name) for _ in range(2)])

    agent.aggregation("join", of="split")(lambda node, answers: node.result(answers))
    client = AgentClient("survey")
    run_id = client.start()
    for number, chunk in enumerate(client.stream(run_id)):
        request = Task.objects.get(id=chunk.step_id).inputs.get(closed_at=None)
        outcomes = race(*[lambda: client.answer(run_id, request.id, f"{chunk.value}{number}")] * 2)  # noqa: B023
        assert {type(each) for each in outcomes} == {type(None), InputUnavailableError}
    first, second = client.result(run_id)
    assert ([each[0] for each in first + second], len({*first, *second})) == (["a", "a", "b", "b"], 4)
    assert len(operations(client, run_id, "HUMAN_INPUT")) == 4


def test_a_question_times_out_and_the_node_may_go_on(lab, worker):
    def impatient(node, catches):
        try:
            node.get_human_input("Well?", timeout=timedelta(0))
        except InputTimeoutError:
            if not catches:
                raise
        node.result("alone")

    client = lab.agent(impatient, retries=3)
    runs = [client.start(catches) for catches in (True, False)]
    states = [ended(client, run_id) for run_id in runs]
    assert [(each.result, each.error_code) for each in states] == [("alone", None), (None, "INPUT_TIMED_OUT")]


def test_the_clock_stands_still_while_a_person_is_awaited(lab, worker):
    client = lab.agent(lambda node: node.result(node.get_human_input("Well?")))
    run_id = client.start(timeout=timedelta(hours=1))
    assert waited(client, run_id).status == "WAITING"
    run = Run.objects.get()
    assert run.deadline is None
    assert timedelta(0) < run.time_left < timedelta(hours=1)
    Run.objects.update(time_left=timedelta(0))
    answer(client, run_id, "Hello")
    assert ended(client, run_id).error_code == "TIMED_OUT"


@pytest.mark.slow
def test_a_thousand_waiting_runs_add_no_threads(lab, database, monkeypatch, settings):
    settings.CHANNEL_LAYERS = {}
    monkeypatch.setattr(queue, "enqueue_task", lambda *args: None)
    client = lab.agent(lambda node: node.result(node.get_human_input("Well?")))
    with transaction.atomic():
        runs = [client.start() for _ in range(1000)]
    before = threading.active_count()
    # What a worker's job calls. It returns, so the job ends and gives its thread back.
    for task_id in Task.objects.values_list("id", flat=True):
        run_task(task_id, "worker", uuid4())
    # A library may start a thread of its own meanwhile, as the pool of connections does.
    assert (client.runs(status="WAITING").count, threading.active_count() - before < 5) == (1000, True)
    answer(client, runs[0], "still here")
    run_task(Task.objects.get(run=runs[0]).id, "worker", uuid4())
    assert client.result(runs[0]) == "still here"


def test_a_node_that_overruns_is_retried_and_can_write_nothing(lab, worker):
    lab.declare_key_value_store("$$late", str, int)
    release, has_left = threading.Event(), threading.Event()

    def slow(node):
        if not node._task.errors:
            release.wait(60)
            try:
                node.get_store("$$late").put("key", 1)
            finally:
                has_left.set()
        release.set()
        has_left.wait(60)
        node.result(node.get_store("$$late").contains("key"))

    limits = iter([timedelta(seconds=0.2), WAIT])
    client = lab.agent(slow, retries=1, timeout=lambda metadata: next(limits))
    run_id = client.start()
    assert client.result(run_id, max_wait=WAIT) is False
    assert [error.code for error in client.trace(run_id).results[0].errors] == ["NODE_TIMED_OUT"]


def test_the_backoff_doubles_and_a_crash_spends_no_retry(lab, database, monkeypatch):
    delays = []
    monkeypatch.setattr(queue, "enqueue_task", lambda *args: args[-1] and delays.append(args[-1] - timezone.now()))
    client = lab.agent(lambda node: 1 / 0, retries=3, backoff=timedelta(minutes=20))
    run_id = client.start()
    task = Task.objects.get()
    for _ in range(4):
        Task.objects.update(status="RUNNING", attempt=uuid4())
        recovery.requeue(Task.objects.all(), crashed=True)
        assert client.state(run_id).status == "RUNNING"
        run_task(task.id, "worker", uuid4())
    assert [round(each / timedelta(minutes=1)) for each in delays] == [20, 40, 60]
    assert client.state(run_id).error == "ZeroDivisionError: division by zero"
    assert "1 / 0" in client.trace(run_id).results[0].errors[3].traceback

    run_id = client.start()
    for _ in range(recovery.MAX_CRASHES):
        Task.objects.filter(run=run_id).update(status="RUNNING", attempt=uuid4())
        recovery.requeue(Task.objects.all(), crashed=True)
    assert client.state(run_id).error_code == "WORKER_LOST"


def test_a_subagents_question_shows_on_the_root_and_its_answer_comes_back_up(lab, worker):
    lab.agent(lambda node, who: node.result([node.get_human_input(f"{who}?"), node.get_metadata()]), "leaf")
    lab.agent(lambda node: node.result(node.get_agent_client("leaf").invoke("Who", metadata={"b": 2})), "middle")
    client = lab.agent(lambda node: node.result(node.get_agent_client("middle").invoke()), "top")
    run_id = client.start(metadata={"a": 1}, timeout=timedelta(hours=1))
    assert answer(client, run_id, "Me").agent == "leaf"
    assert client.result(run_id, max_wait=WAIT) == ["Me", {"a": 1, "b": 2}]
    [call] = operations(client, run_id)
    assert (Run.objects.count(), call.type, call.info["status"]) == (3, "AGENT_CALL", "SUCCEEDED")


def test_a_cancel_reaches_subagents_and_keeps_what_was_streamed(lab, worker):
    child = lab.agent(lambda node: node.get_human_input("Well?"), "child")

    def parent(node):
        node.stream_chunk("partial")
        node.get_agent_client("child").invoke()

    client = lab.agent(parent)
    run_id = client.start()
    [request] = waited(client, run_id).pending_inputs
    assert sorted(race(*[lambda: client.cancel(run_id)] * 2)) == [False, True]
    assert (child.state(request.run_id).status, streamed(client, run_id)) == ("CANCELLED", ["partial"])
    assert client.state(run_id).pending_inputs == ()
    with pytest.raises(InputUnavailableError):
        child.answer(request.run_id, request.request_id, "Too late")


def test_a_subagents_failure_can_be_caught_and_one_that_nobody_waits_for_goes_on(lab, worker):
    lab.agent(lambda node: 1 / 0, "broken")
    background = lab.agent(lambda node: node.result(node.get_human_input("Well?")), "background")
    endless = lab.agent(lambda node: node.get_agent_client("endless").invoke(), "endless")

    def parent(node):
        started = node.get_agent_client("background").start()
        try:
            node.get_agent_client("broken").invoke()
        except RunFailedError as error:
            node.result([started, str(error)])

    started, message = lab.agent(parent).invoke(max_wait=WAIT)
    assert message == "The agent 'broken' failed: ZeroDivisionError: division by zero"
    answer(background, started, "On")
    assert background.result(started, max_wait=WAIT) == "On"
    assert ended(endless, endless.start()).error_code == "DEPTH_LIMIT"


def test_a_task_whose_job_was_lost_is_found_from_its_row(lab, worker, monkeypatch):
    client = lab.agent(lambda node: node.result("found"))
    with monkeypatch.context() as crashed:
        crashed.setattr(queue, "enqueue_task", lambda *args: None)
        run_id = client.start()
    recovery.enqueue_lost_jobs(older_than=timedelta(0))
    assert client.result(run_id, max_wait=WAIT) == "found"


def test_a_worker_that_is_stopping_takes_no_more_jobs(lab, worker):
    client = lab.agent(lambda node: node.result("done"))
    client.invoke(max_wait=WAIT)
    assert [each for each in threading.enumerate() if each.name.startswith("queue-worker")]
    worker._stop_taking_jobs()
    assert not [each for each in threading.enumerate() if each.name.startswith("queue-worker")]


def test_retention_prunes_old_families_whole_and_keeps_what_is_still_needed(lab, chat, settings):
    child = lab.agent(lambda node, asks: node.result(asks and node.get_human_input("Well?")), "child")
    client = lab.agent(lambda node, asks: node.result(node.get_agent_client("child").start(asks)), "parent")
    old, outlived = (child.wait(client.invoke(asks, max_wait=WAIT), max_wait=WAIT) for asks in (False, True))
    in_session, _ = chat.finish("help")
    assert retention.prune() == 0
    settings.DYNMODEL = {"RUN_RETENTION_DAYS": 0}
    assert retention.prune() == 1
    assert set(Run.objects.values_list("id", flat=True)) == {
        outlived.run_id,
        outlived.parent_run_id,
        in_session["run_id"],
    }
    assert not Task.objects.filter(run=old.run_id).exists()
    chat.service.close_conversation_session(conversation_id=chat.conversation_id)
    assert (retention.prune(), chat.history(in_session)[-1].type) == (1, "RunCompleted")


def test_a_detached_node_keeps_what_it_is_told():
    node = DetachedNode(objects={"limit": 5})
    node.emit("next", Guest(name="a"), node.get_agent_object("limit"), node.once("key", lambda: (1,)))
    assert node.emits == [("next", [{"name": "a"}, 5, [1]])]
