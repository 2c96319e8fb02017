"""Redis and PostgreSQL go away, and come back."""

import json

import httpx
import pytest

from tests.support import shop
from tests.support.cluster import NO_EVENT_POLL, chunks, constants, publish, result, start
from tests.support.server import PATIENCE, eventually, read_events, run_path
from tests.support.threads import race

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]


def approve(client, run):
    client.call("POST", run_path(run) + "approve/", expect=202)


@pytest.mark.parametrize("down_from_the_start", [False, True], ids=["lost", "down from the start"])
def test_without_redis_events_come_by_polls_and_once_it_is_back_by_notifications(cluster, redis, down_from_the_start):
    if down_from_the_start:
        redis.stop()
    [polling] = cluster.launch(servers=1, workers=1)
    [notified] = cluster.launch(servers=1, workers=0, **constants(NO_EVENT_POLL))
    runs = []
    for _ in range(3):
        runs.append(polling.submit(shop.FIRST_COMMANDS))
        with polling.socket(runs[-1]) as socket:
            read_events(socket, until="PlanProposed")
    delayed, opened_before, opened_during = runs

    with notified.socket(opened_before) as before, polling.socket(delayed) as socket:
        read_events(before, until="PlanProposed")
        eventually(lambda: down_from_the_start or redis.subscribers("*dynmodel.run.*") == 2)
        redis.stop()
        approve(polling, delayed)
        assert read_events(socket, until="RunCompleted")[-1]["payload"]["outcome"] == "DRAFT_READY"
        publish(polling, shop.SHOP)
        notified.call("POST", "data/Order/", {}, expect=201)

        with notified.socket(opened_during) as during:
            read_events(during, until="PlanProposed")
            redis.start()
            for run, stream in [(opened_before, before), (opened_during, during)]:
                group = f"*dynmodel.run.{run['run_id'].replace('-', '')}"
                eventually(lambda group=group: redis.subscribers(group))
                approve(polling, run)
                read_events(stream, until="RunCompleted")
    redis.stop()
    assert race(*(process.stop for process in cluster.processes)) == [0, 0, 0]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_after_a_restart_of_postgresql_everything_goes_on_by_itself(cluster, postgresql, mode):
    first, second = cluster.launch()
    publish(first, shop.SHOP)
    browser = cluster.browser(first)
    # Enough at once to fill the pool, all of whose connections are about to die.
    written = race(*[lambda: first.call("POST", "data/Order/", {}, expect=201)["id"]] * 20)
    assert sorted(written) == list(range(1, 21))
    waiting = first.submit("create entity Note with text")
    running, querying = start(first, "gated", "gate"), start(first, "sleeper", "gate")
    chunks(first, "gated", running, 1)
    eventually(lambda: cluster.query("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))

    with second.socket(waiting) as socket, first.http.stream("GET", run_path(waiting) + "events/") as server_sent:
        events = read_events(socket, until="PlanProposed")
        postgresql.stop(mode)
        (cluster.folder / "gate").touch()
        for client in (first, second):
            assert client.call("GET", "data/Order/", expect=503)["code"] == "BUSY"
            assert client.call("POST", "data/Order/", {}, expect=503)["code"] == "BUSY"
        assert first.call("POST", run_path(waiting) + "approve/", expect=503)["code"] == "BUSY"
        assert [browser.get(path).status_code for path in ("/admin/dyn/order/", "/", "/healthz")] == [503] * 3
        postgresql.start()

        for client in (first, second):
            eventually(lambda url=client.url: httpx.get(f"{url}/healthz", timeout=PATIENCE, trust_env=False).is_success)
            assert client.call("GET", "data/Order/")["count"] == 20
        approve(second, waiting)
        events += read_events(socket, until="RunCompleted")
        lines = [line for line in server_sent.iter_lines() if line.startswith("data:")]
    assert [json.loads(line.removeprefix("data:")) for line in lines] == events
    assert events[-1]["payload"]["outcome"] == "DRAFT_READY"
    assert (result(first, "gated", running)["count"], result(first, "sleeper", querying)) == (1, "woke")
    assert browser.get("/admin/dyn/order/").status_code == 200
    listeners = "SELECT 1 FROM pg_stat_activity WHERE query = 'LISTEN dynmodel_jobs'"
    eventually(lambda: len(cluster.query(listeners)) == 2)


def test_a_node_whose_connection_is_cut_spends_no_retry(cluster):
    [client] = cluster.launch(servers=1, workers=1)
    run = start(client, "sleeper", "gate")
    [(pid,)] = eventually(lambda: cluster.query("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    (cluster.folder / "gate").touch()
    cluster.query(f"SELECT pg_terminate_backend({pid})")
    assert result(client, "sleeper", run) == "woke"


def test_a_long_outage_makes_no_worker_take_over_from_a_live_one(cluster, postgresql):
    [client] = cluster.launch(servers=1)
    runs = [start(client, "gated", "gate") for _ in range(20)]
    # More than one worker has slots for.
    assert len({chunks(client, "gated", run, 1)[0]["value"] for run in runs}) == 2
    postgresql.stop()
    # Each is followed by a pause of two seconds, so that they span more than a worker's allowed silence.
    eventually(lambda: all(worker.log.read_text().count("A heartbeat failed") > 5 for worker in cluster.workers))
    postgresql.start()
    fresh = "SELECT 1 FROM dynmodel_agent_workerheartbeat WHERE seen_at > pg_postmaster_start_time() + '2 s'"
    eventually(lambda: len(cluster.query(fresh)) == 2)
    assert cluster.query("SELECT DISTINCT status, starts FROM dynmodel_agent_task") == [("RUNNING", 1)]


def test_servers_and_workers_can_be_stopped_while_postgresql_is_down(cluster, postgresql):
    client = cluster.client(cluster.serve())
    run = start(client, "gated", "gate")
    chunks(client, "gated", run, 1)
    cluster.worker()
    postgresql.stop()
    (cluster.folder / "gate").touch()
    assert race(*(process.stop for process in cluster.processes)) == [0, 0]
    postgresql.start()
    assert result(cluster.client(cluster.serve()), "gated", run)["count"] == 1
