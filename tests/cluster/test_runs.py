"""Runs, across two servers and two workers."""

import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets import ConnectionClosed

from tests.support import shop
from tests.support.cluster import NO_EVENT_POLL, NO_JOB_POLL, chunks, constants, publish, result, start
from tests.support.server import PATIENCE, eventually, read_events, run_path

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]


def test_a_run_is_streamed_approved_and_cancelled_on_another_server_and_waits_for_no_poll(cluster):
    first, second = cluster.launch(**constants(NO_JOB_POLL | NO_EVENT_POLL))
    for action, outcome in [("approve", "DRAFT_READY"), ("cancel", "CANCELLED")] * 2:
        run = first.submit(shop.FIRST_COMMANDS)
        with second.socket(run) as here, first.socket(run) as there:
            events = read_events(here, until="PlanProposed")
            second.call("POST", f"{run_path(run)}{action}/", expect=202 if action == "approve" else 200)
            events += read_events(here, until="RunCompleted")
            assert read_events(there, until="RunCompleted") == events
        assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
        assert events[-1]["payload"]["outcome"] == outcome
    # More nodes than both workers have slots for.
    assert result(second, "fan", start(first, "fan", 40)) == sum(number**2 for number in range(40))
    assert cluster.errors() == ""


def test_after_kill_9_another_worker_takes_over_and_a_locked_run_holds_up_no_other(cluster):
    first, second = cluster.launch(workers=1)
    runs = locked, free = start(first, "gated", "gate"), start(first, "gated", "gate")
    for run in runs:
        chunks(second, "gated", run, 1)
    finished = {"count": 1, "pid": cluster.worker().popen.pid}
    with cluster.connect() as outside:
        outside.execute("SELECT 1 FROM dynmodel_agent_run WHERE id = %s FOR UPDATE", [locked])
        cluster.workers[0].kill()
        (cluster.folder / "gate").touch()
        assert result(second, "gated", free) == finished
    assert result(second, "gated", locked) == finished
    assert cluster.errors() == ""


def test_sigterm_lets_a_node_finish_and_hands_back_one_that_never_would(cluster):
    [client] = cluster.launch(servers=1, workers=0)
    patient = cluster.worker(**constants({"agent.graph.worker.DRAIN_SECONDS": 3600}))
    run = start(client, "gated", "gate")
    chunks(client, "gated", run, 1)
    patient.popen.send_signal(signal.SIGTERM)
    patient.read_until("stopping")
    (cluster.folder / "gate").touch()
    assert patient.wait() == 0
    assert result(client, "gated", run) == {"count": 1, "pid": patient.popen.pid}

    stuck = cluster.worker()
    run = start(client, "gated", "never")
    chunks(client, "gated", run, 1)
    assert stuck.stop() == 0
    assert cluster.query("SELECT status, crashes FROM dynmodel_agent_task WHERE status <> 'DONE'") == [("PENDING", 0)]
    (cluster.folder / "never").touch()
    heir = cluster.worker()
    assert result(client, "gated", run) == {"count": 1, "pid": heir.popen.pid}
    assert cluster.errors() == ""


def test_sigterm_lets_a_request_finish_and_ends_a_stream_that_another_server_takes_up(cluster):
    first, second = cluster.launch(workers=1)
    publish(first, shop.SHOP)
    run = first.submit("create entity Note with text")
    with first.socket(run) as socket, cluster.connect() as outside, ThreadPoolExecutor() as threads:
        events = read_events(socket, until="PlanProposed")
        outside.execute("LOCK TABLE dyn_order")
        write = threads.submit(first.call, "POST", "data/Order/", {}, expect=201)
        eventually(cluster.waiting_for_locks)
        stopped = threads.submit(cluster.servers[0].stop)
        eventually(lambda: httpx.get(f"{first.url}/healthz", timeout=PATIENCE, trust_env=False).status_code == 503)
        outside.rollback()
        assert (write.result()["id"], stopped.result()) == (1, 0)
        with pytest.raises(ConnectionClosed):
            list(map(socket.recv, [PATIENCE] * 100))
    second.call("POST", run_path(run) + "approve/", expect=202)
    with second.socket(run, after=len(events)) as socket:
        assert read_events(socket, until="RunCompleted")[0]["sequence"] == len(events) + 1
    assert second.call("GET", "data/Order/")["count"] == 1
