"""An online change, killed at each of its stages while other processes write."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.test_publishing import AdminWriter, ApiWriter, Reader, model
from tests.support.cluster import constants, publish
from tests.support.server import eventually

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]

ROWS = 300
ALL_ONLINE = constants({"dynmodel.storage.migration.online.scope.MIN_TABLE_BYTES": 0})
EVERYTHING = """
    SELECT c.oid::regclass::text, relfilenode, relnatts FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = 'public' OR relpersistence = 't' ORDER BY 1
"""
HELD_LOCKS = """
    SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE datname = current_database() AND mode LIKE '%ExclusiveLock' AND locktype = 'advisory'
"""


def test_no_acknowledged_write_is_lost_wherever_an_online_change_is_killed(cluster):
    [client] = cluster.launch(servers=1, workers=0)
    publish(client, model())
    with cluster.connect() as outside:
        outside.execute(f"INSERT INTO dyn_item (code) SELECT -n FROM generate_series(1, {ROWS}) n")
        outside.commit()
    (cluster.folder / "model.yaml").write_text(model("number", "integer"))
    browser, done = cluster.browser(client), threading.Event()
    users = [ApiWriter(client), AdminWriter(browser), Reader(client, cluster.browser(client))]

    def keep_working(user):
        while not done.is_set():
            user.work()
            user.rounds += 1

    def let_each_work():
        for user, thread, rounds in [(*pair, pair[0].rounds) for pair in zip(users, working, strict=True)]:
            eventually(lambda user=user, rounds=rounds, thread=thread: user.rounds > rounds or thread.done())

    def halted_at(moment):
        command = cluster.start("model", "publish", "model.yaml", "--confirm", WORKSHOP_HALTS=moment, **ALL_ONLINE)
        return command.read_until("Halted")

    before = cluster.query(EVERYTHING)
    with ThreadPoolExecutor(len(users)) as threads:
        working = [threads.submit(keep_working, user) for user in users]
        try:
            for moment in ("stage writing", "stage altering", "stage switching", "before the commit"):
                command = halted_at(moment)
                if moment.startswith("stage"):
                    let_each_work()
                command.kill()
                eventually(lambda: not cluster.query(HELD_LOCKS))
                assert cluster.query(EVERYTHING) == before, moment
                assert client.call("GET", "model/versions/")["count"] == 1
            # This one waits with its table built, so that it has writes to catch up on.
            command = halted_at("stage switching, and after the commit")
            let_each_work()
            (cluster.folder / "go on").touch()
            command.read_until("Halted with").kill()
            let_each_work()
        finally:
            done.set()
    for thread in working:
        thread.result()
    acknowledged = {key: code for user in users for key, code in user.codes.items()}
    assert dict(cluster.query("SELECT id, code FROM dyn_item")) == {n: -n for n in range(1, ROWS + 1)} | acknowledged
    assert client.call("GET", "model/versions/")["count"] == 2
    assert cluster.errors() == ""
