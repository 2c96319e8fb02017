"""An import with a publish, killed, cancelled and interrupted while another process writes."""

import signal

import pytest

from tests.cluster.test_online import EVERYTHING, HELD_LOCKS
from tests.support.cluster import publish
from tests.support.server import eventually

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]


def test_an_import_that_is_stopped_leaves_nothing_behind_and_no_write_waits_for_it(cluster):
    [client] = cluster.launch(servers=1, workers=0)
    publish(client, "entities: [{name: Item, attributes: [{name: code, type: string, unique: true}]}]")
    client.call("POST", "data/Item/", [{"code": "I-1"}, {"code": "I-2"}], expect=201)
    (cluster.folder / "orders.csv").write_text("note,item\nfirst,I-1\nsecond,I-2\nthird,I-1\n")
    before, go_on = cluster.query(EVERYTHING), cluster.folder / "go on"

    def halted_at(moment):
        return cluster.start("import", "orders.csv", "--yes", WORKSHOP_HALTS=moment).read_until("Halted")

    def job():
        return client.call("GET", "jobs/")["results"][0]

    def leaves_nothing(status):
        eventually(lambda: not cluster.query(HELD_LOCKS))
        assert (cluster.query(EVERYTHING), job()["status"]) == (before, status)
        assert client.call("GET", "model/versions/")["count"] == 1
        go_on.unlink(missing_ok=True)

    for moment in ("stage writing", "before the commit"):
        command = halted_at(moment)
        if moment == "stage writing":
            client.call("PATCH", "data/Item/1/", {"code": "I-1"})
        command.kill()
        leaves_nothing("INTERRUPTED")

    for cancel in (
        lambda _: client.call("POST", f"jobs/{job()['id']}/cancel/", expect=202),
        lambda command: command.popen.send_signal(signal.SIGINT),
    ):
        command = halted_at("stage switching")
        client.call("POST", "data/Item/", {}, expect=201)
        cancel(command)
        go_on.touch()
        assert command.wait() == 130
        assert "The import was cancelled, and nothing was changed." in command.log.read_text()
        command.log.write_text("")
        leaves_nothing("CANCELLED")
    assert client.call("GET", "data/Item/")["count"] == 4
