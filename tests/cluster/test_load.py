"""What stays bounded, however much is asked."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import psutil
import pytest

from tests.support import shop
from tests.support.cluster import publish, result, start
from tests.support.server import PATIENCE, eventually, read_events, run_path
from tests.support.threads import race
from tests.support.workshop import census

pytestmark = [pytest.mark.production, pytest.mark.timeout(600)]

#: As docs/faults.md gives them.
CONNECTIONS = {"server": 18, "worker": 28, "command": 3}


def test_on_sqlite_twenty_conversations_and_data_writes_never_find_the_database_locked(on_sqlite):
    client = on_sqlite.client(on_sqlite.serve())
    publish(client, shop.SHOP)
    talking = threading.Event()

    def converse(number):
        run = client.submit(f"create entity Thing{number} with name, size (integer)")
        with client.socket(run) as socket:
            read_events(socket, until="PlanProposed")
            client.call("POST", run_path(run) + "approve/", expect=202)
            outcome = read_events(socket, until="RunCompleted")[-1]["payload"]["outcome"]
        client.call("GET", run_path(run) + "draft/")
        client.call("POST", f"conversations/{run['conversation_id']}/close/", expect=204)
        return outcome

    def write():
        written = 0
        while talking.is_set():
            order = client.call("POST", "data/Order/", {}, expect=201)
            client.call("PATCH", f"data/Order/{order['id']}/", {"status": "paid"})
            written += 1
        return written

    talking.set()
    with ThreadPoolExecutor() as threads:
        writers = [threads.submit(write) for _ in range(3)]
        outcomes = race(*(partial(converse, number) for number in range(20)))
        talking.clear()
    assert outcomes == ["DRAFT_READY"] * 20
    assert client.call("GET", "data/Order/?status=paid")["count"] == sum(each.result() for each in writers) > 0
    assert on_sqlite.errors() == ""


def test_four_processes_and_a_command_keep_within_their_connections_under_load(cluster, postgresql):
    assert 2 * CONNECTIONS["server"] + 2 * CONNECTIONS["worker"] + CONNECTIONS["command"] <= 100 - 3
    clients = first, second = cluster.launch()
    publish(first, shop.SHOP)
    # Every place in both workers is taken, and more wait for one.
    gated = [start(first, "gated", "gate") for _ in range(40)]
    eventually(lambda: len(cluster.query("SELECT 1 FROM dynmodel_agent_chunk")) == 32)
    most = {}

    def count(process):
        sockets = psutil.Process(process.popen.pid).net_connections()
        now = sum(each.raddr[1:] == (postgresql.port,) for each in sockets)
        most[process] = max(now, most.get(process, 0))

    with ExitStack() as stack, ThreadPoolExecutor(100) as threads:
        path = f"agents/gated/runs/{gated[0]}/chunks/"
        sockets = [stack.enter_context(client.connect(path)) for client in clients * 100]
        for socket in sockets:
            socket.recv(PATIENCE)
        with cluster.connect() as outside:
            # Each request keeps its connection until all that can have one do.
            outside.execute("LOCK TABLE dyn_order")
            reads = [threads.submit(client.call, "GET", "data/Order/") for client in clients * 50]
            eventually(lambda: len(cluster.waiting_for_locks()) >= 2 * (CONNECTIONS["server"] - 2))
            for process in cluster.servers + cluster.workers:
                count(process)
        assert [each.result()["count"] for each in reads] == [0] * 100
        # The pools are still at their fullest.
        assert cluster.start("model", "versions").wait() == 0
        (cluster.folder / "gate").touch()
        for run in gated:
            for process in cluster.servers + cluster.workers:
                count(process)
            assert result(second, "gated", run)["count"] == 1
        assert [list(socket) for socket in sockets] == [[]] * 200
    assert 0 < max(most[server] for server in cluster.servers) <= CONNECTIONS["server"]
    assert 0 < max(most[worker] for worker in cluster.workers) <= CONNECTIONS["worker"]
    assert cluster.errors() == ""


def test_memory_is_flat_over_500_publishes(on_sqlite):
    [client] = on_sqlite.launch(servers=1, workers=0, WORKSHOP_CENSUS="1")
    browser = on_sqlite.browser(client)
    version, sizes = None, {}
    for number in range(1, 501):
        text = shop.SHOP.replace("name: email,", f"name: email_{number}, uid: the-email,")
        body = {"baseline_version_id": version, "candidate_yaml": text}
        version = client.call("POST", "model/publish/", body, expect=201)["version_id"]
        assert client.call("GET", f"data/Customer/?email_{number}=a@example.com")["count"] == 0
        assert f"email_{number}" in browser.get("/admin/dyn/customer/add/").text
        if number in (100, 500):
            sizes[number] = census.take(on_sqlite.servers[0])
    # One version's classes and screens are thousands of objects.
    assert sizes[500]["objects"] - sizes[100]["objects"] < 400 * 10
    assert sizes[500]["bytes"] - sizes[100]["bytes"] < 400 * 50_000
    assert on_sqlite.errors() == ""


def test_a_client_that_is_slow_to_read_still_gets_the_last_event(on_sqlite):
    client = on_sqlite.client(on_sqlite.serve())
    run = client.submit("create entity Thing with name")
    with client.socket(run) as socket:
        read_events(socket, until="PlanProposed")
        with socket.recv_flow_control:
            client.call("POST", run_path(run) + "approve/", expect=202)
            with client.socket(run) as other:
                read_events(other, until="RunCompleted")
            # It stays busy for longer than the one second after which Daphne would reset the connection.
            time.sleep(3)
        assert read_events(socket, until="RunCompleted")[-1]["payload"]["outcome"] == "DRAFT_READY"
