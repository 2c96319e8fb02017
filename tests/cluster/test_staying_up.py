"""Real processes, with clients that give up, a pooler, and a role with few rights."""

import os
import signal
from contextlib import closing

import httpx
import psutil
import pytest

from tests.support import shop
from tests.support.cluster import publish
from tests.support.server import eventually, read_events
from tests.support.services import PgBouncer
from tests.support.threads import race

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_requests_that_are_abandoned_behind_a_lock_leave_the_server_its_connections(cluster, method):
    [client] = cluster.launch(servers=1, workers=0)
    publish(client, shop.SHOP)
    with cluster.connect() as outsider:
        outsider.execute('LOCK TABLE "dyn_order"')
        body = {} if method == "POST" else None
        outcomes = race(*[lambda: client.http.request(method, "data/Order/", json=body, timeout=2)] * 16)
        assert {type(each) for each in outcomes} == {httpx.ReadTimeout}
        if method == "GET":
            eventually(lambda: not cluster.waiting_for_locks())
            assert (client.call("GET", "data/Customer/")["results"], cluster.errors()) == ([], "")
        else:
            eventually(lambda: cluster.errors().count("was killed") >= 16)
    with cluster.connect() as outsider:
        # All sixteen connections can be in use at once again.
        outsider.execute('LOCK TABLE "dyn_customer"')

        def unlock():
            eventually(lambda: len(cluster.waiting_for_locks()) == 16)
            outsider.rollback()

        *reads, failure = race(*[lambda: client.call("GET", "data/Customer/")["results"]] * 16, unlock)
    assert (reads, failure) == ([[]] * 16, None)


def test_processes_start_again_and_again_behind_a_pooler_in_transaction_mode(cluster, postgresql):
    with closing(PgBouncer(postgresql).start()) as pooler:
        pooled = {"DATABASE_URL": cluster.env["DATABASE_URL"].replace(str(postgresql.port), str(pooler.port), 1)}
        for _ in range(2):
            server = cluster.serve(**pooled)
            client = cluster.client(server)
            with client.socket(client.submit(shop.FIRST_COMMANDS, "AUTOMATIC")) as socket:
                assert read_events(socket, until="RunCompleted")[-1]["payload"]["outcome"] == "DRAFT_READY"
            assert server.stop() == 0


def test_a_role_that_may_not_create_the_schema_of_the_jobs_is_told_what_to_ask_for(cluster):
    role = f"{cluster.database}_role"
    with cluster.connect() as administrator:
        administrator.execute(f"CREATE ROLE {role} LOGIN; GRANT ALL ON SCHEMA public TO {role}")
        administrator.commit()
        modest = {"DATABASE_URL": cluster.env["DATABASE_URL"].replace("postgres@", f"{role}@")}
        for command in (["worker"], ["serve", "--port", "0"]):
            refused = cluster.run(*command, **modest)
            assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1), refused.stderr
        administrator.execute(refused.stderr.rpartition(": ")[2])
        administrator.commit()
    client = cluster.client(cluster.serve(**modest))
    with client.socket(client.submit(shop.FIRST_COMMANDS)) as socket:
        read_events(socket, until="PlanProposed")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_process_stops_whichever_of_its_threads_gets_the_signal(cluster, number):
    cluster.launch(servers=1, workers=1)
    for process in cluster.processes:
        pid = process.popen.pid
        # Linux gives the signal to the thread whose id it was sent to. An old thread is one that stays.
        os.kill(min(thread.id for thread in psutil.Process(pid).threads() if thread.id != pid), number)
    assert race(*(process.wait for process in cluster.processes)) == [0, 0]
