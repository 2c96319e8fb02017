"""Runs that outlive their process, and processes that act as one."""

import json
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection

import httpx
import pytest

from tests.support import shop
from tests.support.language_model import Held
from tests.support.server import DATABASE_URL, REDIS_URL, read_events, run_path
from tests.support.threads import race


@pytest.mark.slow
def test_a_waiting_plan_and_a_model_call_survive_kill_9(installation, scripted_model):
    env = {"DYNMODEL_LLM": "scripted", "DYNMODEL_LLM_BASE_URL": f"{scripted_model.url}/v1"}
    scripted_model.say(shop.FIRST_PLAN, held := Held(shop.FIRST_PLAN), shop.FIRST_PLAN)
    server = installation.serve(**env)
    client = installation.client(server)
    waiting = client.submit(shop.FIRST_WORDS)
    with client.socket(waiting) as socket:
        before = read_events(socket, until="PlanProposed")
    planning = client.submit(shop.FIRST_WORDS, "AUTOMATIC")
    assert held.arrived.wait(60)
    server.kill()

    client = installation.client(installation.serve(**env), client.token)
    client.call("POST", run_path(waiting) + "approve/", expect=202)
    for run in (waiting, planning):
        with client.socket(run) as socket:
            events = read_events(socket, until="RunCompleted")
        types = [event["type"] for event in events]
        assert events[-1]["payload"]["outcome"] == "DRAFT_READY"
        assert types.count("PlanningStarted") == types.count("PlanProposed") == 1
        assert run is planning or events[: len(before)] == before
    assert len(scripted_model.requests) == 3


@pytest.mark.slow
@pytest.mark.skipif(not (DATABASE_URL and REDIS_URL), reason="several processes need DATABASE_URL and REDIS_URL")
def test_two_servers_and_a_worker_act_as_one(installation):
    first = installation.client(installation.serve("--no-worker"))
    second = installation.client(installation.serve("--no-worker"), first.token)
    worker = installation.start("worker").read_until("running")
    run = first.submit(shop.FIRST_COMMANDS)
    with second.socket(run) as socket:
        read_events(socket, until="PlanProposed")
        second.call("POST", run_path(run) + "approve/", expect=202)
        read_events(socket, until="RunCompleted")
    second.call("GET", "data/Customer/", expect=404)
    first.call("POST", "model/publish/", first.call("GET", run_path(run) + "draft/"), expect=201)
    second.call("POST", "data/Customer/", {"name": "Cafe"}, expect=201)
    assert worker.stop() == 0
    assert installation.errors() == ""


@pytest.mark.slow
def test_a_server_that_is_stopped_in_mid_call_exits_cleanly_and_the_next_one_finishes_the_run(
    installation, scripted_model
):
    env = {"DYNMODEL_LLM": "scripted", "DYNMODEL_LLM_BASE_URL": f"{scripted_model.url}/v1"}
    scripted_model.say(held := Held(shop.FIRST_PLAN), shop.FIRST_PLAN)
    server = installation.serve(**env)
    client = installation.client(server)
    run = client.submit(shop.FIRST_WORDS)
    with client.socket(run):
        assert held.arrived.wait(60)
        assert server.stop() == 0
    with installation.client(installation.serve(**env), client.token).socket(run) as socket:
        read_events(socket, until="PlanProposed")
    assert installation.errors() == ""


@pytest.mark.slow
def test_a_server_refuses_a_huge_body_unread_and_when_stopped_under_load_keeps_each_acknowledged_write(installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": shop.SHOP}, expect=201)
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=60)) as huge:
        huge.request("POST", "/api/v1/imports/", headers={"Content-Length": "300000000"})
        assert json.load(huge.getresponse())["code"] == "TOO_LARGE"
    run, busy, acknowledged = client.submit("help"), threading.Event(), []

    def write():
        with suppress(httpx.TransportError):
            while len(acknowledged) < 1000 and client.http.post("data/Order/", json={}).status_code == 201:
                acknowledged.append(True)
                if len(acknowledged) > 8:
                    busy.set()

    with client.http.stream("GET", run_path(run) + "events/"):
        *failures, status = race(*[write] * 4, lambda: busy.wait(60) and server.stop())
    assert (failures, busy.is_set(), status) == ([None] * 4, True, 0)
    restarted = installation.client(installation.serve("--no-worker"), client.token)
    assert restarted.call("GET", "data/Order/")["count"] >= len(acknowledged) > 8
