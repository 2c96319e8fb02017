"""Nodes that call a language model wait in a queue of their own."""

import asyncio
import threading

import pytest
from django.db import connection
from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from agent.graph import AgentClient
from agent.graph.engine import recovery
from agent.graph.models import Task
from agent.graph.worker import Worker
from tests.agent.conftest import Chat
from tests.support import shop
from tests.support.agents import WAIT, answer, waited
from tests.support.language_model import Held
from tests.support.server import eventually

SLOTS = 2


@pytest.fixture
def worker(database, monkeypatch):
    monkeypatch.setattr("agent.graph.worker.MAX_PARALLEL_NODES", SLOTS)
    with Worker() as running:
        yield running


def is_in_model_queue(run_id):
    return Task.objects.filter(run=run_id, status="PENDING", dispatch=2).exists()


@pytest.mark.slow
def test_an_approved_plan_goes_on_while_the_model_stalls_and_a_new_run_says_that_it_waits(
    service, worker, language_model, root, client
):
    reply = shop.FIRST_PLAN
    language_model.say(reply, *(held := [Held(reply) for _ in range(SLOTS)]), reply)
    approving, waiting = Chat(service), Chat(service)
    approved = approving.propose("A shop")
    stalled = [Chat(service).submit("A shop", "AUTOMATIC") for _ in held]
    assert all(each.arrived.wait(60) for each in held)

    queued = waiting.submit("A shop", "AUTOMATIC")
    waiting.events(queued, until="RunQueued")
    assert (waiting.state().status, waiting.state().queued) == ("RUNNING", True)
    client.force_login(root)
    page = f"/admin/dynmodel_agent/run/{queued['run_id']}/change/"
    assert "waiting for its turn" in client.get(page).text
    assert client.get("/admin/dynmodel_agent/run/").text.count("Waiting for its turn") == 1
    recovery.visit(queued["run_id"])
    service.approve_plan(**approved)
    assert approving.end(approved)["outcome"] == "DRAFT_READY"
    assert len(language_model.requests) == 1 + SLOTS

    for each in held:
        each.release.set()
    assert {waiting.end(run)["outcome"] for run in (*stalled, queued)} == {"DRAFT_READY"}
    assert len(waiting.history(queued, "RunQueued")) == 1
    assert "waiting for its turn" not in client.get(page).text


@pytest.mark.parametrize("own_client", [False, True], ids=["traced model", "own client"])
def test_an_agents_stalled_calls_hold_up_no_other_node_and_none_is_started_twice(lab, worker, own_client):
    release, arrived, started, connections = threading.Event(), threading.Semaphore(0), [], []

    def stall():
        arrived.release()
        release.wait(60)
        return "late"

    async def reply(messages, info):
        return ModelResponse([TextPart(await asyncio.to_thread(stall))])

    def ask(node):
        started.append(node.run_id)
        if own_client:
            node.expect_model_call()
            node.stop_if_ended()
        else:
            agent = node.get_agent_object("agent")
        connections.append(connection.connection)
        node.result(stall() if own_client else agent.run_sync("Well?").output)

    lab.declare_agent_object("agent", Agent(FunctionModel(reply)))
    asking, plain = lab.agent(ask), lab.agent(lambda node: node.result(1), "plain")
    runs = [asking.start() for _ in range(SLOTS)]
    assert all(arrived.acquire(timeout=60) for _ in runs)
    runs.append(asking.start())
    eventually(lambda: is_in_model_queue(runs[-1]))
    recovery.enqueue_lost_jobs(older_than=WAIT * 0)

    assert plain.invoke(max_wait=WAIT) == 1
    assert [asking.state(run_id).queued for run_id in runs] == [False] * SLOTS + [True]
    assert connection.vendor == "sqlite" or connections == [None] * SLOTS
    release.set()
    assert [asking.result(run_id, max_wait=WAIT) for run_id in runs] == ["late"] * len(runs)
    assert sorted(started) == sorted(runs)


def test_a_node_that_has_its_reply_goes_on_after_an_answer_while_others_stall(lab, worker):
    release, arrived = threading.Event(), threading.Semaphore(0)

    def propose(node, stalls):
        node.expect_model_call()
        if stalls:
            arrived.release()
            release.wait(60)
        node.result(node.get_human_input("Go ahead?"))

    client = lab.agent(propose)
    waited(client, run_id := client.start(False))
    stalled = [client.start(True) for _ in range(SLOTS)]
    assert all(arrived.acquire(timeout=60) for _ in stalled)
    answer(client, run_id, "yes")
    assert client.result(run_id, max_wait=WAIT / 2) == "yes"
    release.set()


def test_a_run_that_no_worker_takes_is_queued_and_its_agent_hears_of_that(lab, database, monkeypatch):
    monkeypatch.setattr("agent.graph.engine.queue._enqueue", lambda *job: None)
    agent = lab.new_agent("patient")
    agent.node("only")(lambda node: node.result(1))
    agent.on_queued(lambda run: run.stream_chunk("soon"))
    client = AgentClient("patient")
    run_id = client.start()
    recovery.report_waits()
    assert (client.state(run_id).queued, client.state(run_id).last_sequence) == (True, 0)
    Task.objects.update(due_at=Task.objects.get().due_at - WAIT)
    recovery.report_waits()
    client.cancel(run_id)
    assert (client.state(run_id).queued, [each.value for each in client.stream(run_id)]) == (False, ["soon"])
