import threading
from collections import Counter
from datetime import timedelta

import pytest
from django.db import transaction
from pydantic import BaseModel

from agent.graph import AgentClient, AgentNode, GraphError, InputUnavailableError, NodeError, Topology, queue, recovery
from agent.graph.topology import Agent
from agent.models import Run, Task
from tests.support.threads import collect

topology = Topology()
calls = Counter()
gates = {name: threading.Event() for name in ("entered", "go on")}
both_branches = threading.Barrier(2)


class Guest(BaseModel):
    name: str


greeter = topology.new_agent("test-greeter")


@greeter.node("start", to=["finish"])
def start(node: AgentNode, guest: Guest):
    calls["start"] += 1
    ticket = node.once("ticket", lambda: calls.update(["ticket"]) or calls["ticket"])
    node.stream_chunk("before" if not calls["diverge"] else node.once("other", list))
    node.emit("finish", guest, ticket, node.get_human_input(f"How shall I greet {guest.name}?", chunk="asked"))


@greeter.node("finish")
def finish(node, guest: Guest, ticket, greeting):
    node.result(f"{greeting}, {guest.name} #{ticket} {node.get_metadata()['room']}")


tricks = topology.new_agent("test-tricks", max_steps=5)


@tricks.node("trick", to=["trick"])
def trick(node, name):
    calls[name] += 1
    if name == "fork":
        node.emit("trick", "branch")
        node.emit("trick", "branch")
    elif name == "branch":
        both_branches.wait(60)
        node.result(threading.get_ident())
    elif name == "loop":
        node.emit("trick", "loop")
    elif name == "stray":
        node.emit("elsewhere")
    elif name == "pickle":
        node.result(object())
    elif name == "refuse":
        node.emit("trick", "never")
        raise NodeError("No.", code="REFUSED")
    elif name == "slow":
        attempt = calls[name]
        if attempt == 1:
            gates["entered"].set()
            gates["go on"].wait(60)
        node.stream_chunk(attempt)
        node.result(attempt)


@pytest.fixture(autouse=True)
def reset():
    calls.clear()
    for gate in gates.values():
        gate.clear()


def until_asked(**options):
    client = AgentClient("test-greeter")
    run_id = client.start({"name": "Guest"}, metadata={"room": "A"}, **options)
    collect(client.stream(run_id), lambda chunk: chunk.value == "asked")
    return client, run_id, client.state(run_id).pending_inputs[0]


def ended(client, run_id):
    chunks = collect(client.stream(run_id))
    return client.state(run_id), [chunk.value for chunk in chunks]


def test_a_node_runs_again_after_a_wait_and_repeats_nothing_that_it_recorded(worker):
    client, run_id, request = until_asked()
    assert (client.state(run_id).status, request.prompt) == ("WAITING", "How shall I greet Guest?")
    client.answer(run_id, request.request_id, "Hello")
    with pytest.raises(InputUnavailableError):
        client.answer(run_id, request.request_id, "Again")
    state, chunks = ended(client, run_id)
    assert (state.status, state.result, chunks) == ("SUCCEEDED", "Hello, Guest #1 A", ["before", "asked"])
    assert calls == {"start": 2, "ticket": 1}


def test_the_clock_stands_still_while_a_person_is_awaited(worker):
    client, run_id, request = until_asked(timeout=timedelta(hours=1))
    run = Run.objects.get()
    assert run.deadline is None
    assert timedelta(0) < run.time_left < timedelta(hours=1)
    Run.objects.update(time_left=timedelta(0))
    client.answer(run_id, request.request_id, "Hello")
    assert ended(client, run_id)[0].error_code == "TIMED_OUT"


@pytest.mark.parametrize("code", ["REPLAY_DIVERGED", "NODE_REMOVED"])
def test_a_deploy_that_breaks_a_waiting_run_fails_it_visibly(worker, monkeypatch, code):
    client, run_id, request = until_asked()
    if code == "NODE_REMOVED":
        monkeypatch.delitem(greeter.nodes, "start")
    calls["diverge"] = 1
    client.answer(run_id, request.request_id, "Hello")
    assert ended(client, run_id)[0].error_code == code


def test_emits_run_in_parallel_and_the_first_result_wins(worker):
    client = AgentClient("test-tricks")
    assert ended(client, client.start("fork"))[0].status == "SUCCEEDED"
    assert sorted(Task.objects.values_list("status", flat=True)) == ["CANCELLED", "DONE", "DONE"]


def test_a_run_that_goes_wrong_fails_and_says_why(worker):
    client = AgentClient("test-tricks")
    for name, words in {
        "idle": "none of them gave a result",
        "loop": "5 steps",
        "stray": "'elsewhere'",
        "pickle": "JSON",
        "refuse": "No.",
    }.items():
        state, _ = ended(client, client.start(name))
        assert (state.status, words in state.error) == ("FAILED", True)
    assert (calls["loop"], calls["never"]) == (5, 0)


def test_an_attempt_that_was_taken_over_can_write_nothing(worker):
    client = AgentClient("test-tricks")
    run_id = client.start("slow")
    assert gates["entered"].wait(60)
    with transaction.atomic():
        # Until this commits, the first attempt waits for the run's lock and the second cannot start.
        recovery.requeue(Task.objects.all())
        gates["go on"].set()
    state, chunks = ended(client, run_id)
    assert (state.result, chunks) == (2, [2])


def test_a_task_whose_job_was_lost_is_found_from_its_row(worker, monkeypatch):
    client = AgentClient("test-tricks")
    with monkeypatch.context() as crashed:
        crashed.setattr(queue, "enqueue_task", lambda *args: None)
        run_id = client.start("idle")
    recovery.enqueue_lost_jobs(older_than=timedelta(0))
    assert (ended(client, run_id)[0].error_code, calls["idle"]) == ("NO_RESULT", 1)


def test_a_graph_is_checked_as_it_is_defined():
    with pytest.raises(GraphError, match="already an agent"):
        topology.new_agent("test-greeter")
    with pytest.raises(GraphError, match="already has a node"):
        greeter.node("start")(start)
    lost = Agent("lost", max_steps=1)
    lost.node("start", to=["nowhere"])(start)
    with pytest.raises(GraphError, match="'nowhere'"):
        lost.check()
