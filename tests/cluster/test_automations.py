"""Webhooks and emails from real processes, which are killed at the worst moments."""

import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from tests.support.cluster import NO_JOB_POLL, Cluster, chunks, constants, publish, result, start
from tests.support.forms import Form
from tests.support.receivers import SECRET, MailServer, WebhookReceiver
from tests.support.server import PATIENCE, eventually

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]

MODEL = """
entities:
  - name: Item
    attributes: [{name: name, type: string}]
    rules: [{name: allowed, check: "name != 'refused'"}]
    automations:
      - {name: added, trigger: create, do: &steps [{webhook: erp}, {email: "'ann@example.com'", subject: name}]}
      - {name: changed, trigger: change, do: *steps}
      # Refuses the write after the first automation has fired.
      - {name: spoil, trigger: create, when: "name = 'spoilt'", do: [{set: {name: "'refused'"}}]}
"""


@pytest.fixture
def receivers():
    with closing(WebhookReceiver().start()) as webhook, closing(MailServer().start()) as mail:
        yield webhook, mail


def connect(installation, webhook, mail):
    named = {"DYNMODEL_WEBHOOKS": webhook.setting("erp"), "EMAIL_URL": mail.url}
    installation.env |= {**named, "DYNMODEL_EMAIL_FROM": "desk@example.com"}


def add(client, name, expect=201):
    return client.call("POST", "data/Item/", {"name": name}, expect=expect)


def statuses(installation):
    return {status for (status,) in installation.query("SELECT status FROM dynmodel_agent_delivery")}


def test_every_event_arrives_under_one_id_whatever_is_killed(on_each_database, receivers):
    installation, (webhook, mail) = on_each_database, receivers
    connect(installation, webhook, mail)
    [survivor] = installation.launch(servers=1, workers=1)
    publish(survivor, MODEL)
    webhook.stop()
    mail.close()

    path = f"data/Item/{add(survivor, 'first')['id']}/"
    for name in ("second", "third"):
        survivor.call("PATCH", path, {"name": name})
    add(survivor, "refused", expect=400)
    add(survivor, "spoilt", expect=400)
    assert survivor.http.post("data/Item/?dry_run=true", json={"name": "dry"}).is_success
    for moment, name in (("before a firing commits", "lost"), ("after a firing commits", "committed")):
        [doomed] = installation.launch(servers=1, workers=0, WORKSHOP_HALTS=moment)
        with ThreadPoolExecutor(1) as thread:
            halted = thread.submit(add, doomed, name)
            installation.servers[-1].read_until("Halted").kill()
        assert isinstance(halted.exception(), httpx.TransportError)
    eventually(lambda: len(installation.query("SELECT 1 FROM dynmodel_agent_delivery WHERE tries > 0")) == 4)

    # Both receivers come back, take an event, and withhold their answers until the worker is dead.
    killed = threading.Event()
    webhook.answer = lambda call, handler: killed.wait(PATIENCE) and 200
    mail.answer = lambda message: killed.wait(PATIENCE) and "250 OK"
    webhook.start()
    mail.start()
    eventually(lambda: webhook.calls and mail.messages)
    installation.workers.pop().kill()
    killed.set()
    add(survivor, "with no worker")
    installation.launch(servers=0, workers=1)
    eventually(lambda: statuses(installation) == {"DELIVERED"})

    calls = [(call.data["after"]["name"], call.id) for call in webhook.calls]
    for arrivals in (calls, [(each["Subject"], each["Message-ID"]) for each in mail.messages]):
        ids = defaultdict(set)
        for name, message_id in arrivals:
            ids[name].add(message_id)
        assert ids.keys() == {"first", "second", "third", "committed", "with no worker"}
        assert len(set.union(*ids.values())) == len(ids) < len(arrivals)
        of_one_record = [name for name, _ in arrivals if name in ("first", "second", "third")]
        assert of_one_record == sorted(of_one_record)
    assert SECRET not in installation.errors()
    assert "Traceback" not in installation.errors()


def test_a_node_writes_once_whenever_it_is_killed_and_a_server_needs_no_worker_yet(on_sqlite, receivers):
    installation, (webhook, mail) = on_sqlite, receivers
    connect(installation, webhook, mail)
    [client] = installation.launch(servers=1, workers=0)
    publish(client, MODEL)
    add(client, "before any worker")
    run_id = start(client, "adder")
    assert "not queued" not in installation.errors()

    installation.launch(servers=0, workers=1, WORKSHOP_HALTS="between a write and its journal")
    installation.workers.pop().read_until("Halted").kill()
    assert client.call("GET", "data/Item/")["count"] == 1
    installation.launch(servers=0, workers=1, WORKSHOP_HANGS="1")
    chunks(client, "adder", run_id, limit=1)
    installation.workers.pop().kill()
    installation.launch(servers=0, workers=1)
    key = result(client, "adder", run_id)
    assert client.call("GET", "data/Item/")["results"][1:] == [{"id": key, "name": "added"}]
    eventually(lambda: statuses(installation) == {"DELIVERED"})
    arrived = {call.id: call.data["after"]["name"] for call in webhook.calls}
    assert sorted(arrived.values()) == ["added", "before any worker"]


def test_a_write_in_another_process_needs_no_poll_and_a_loaded_backup_sends_nothing(cluster, receivers, tmp_path):
    webhook, mail = receivers
    connect(cluster, webhook, mail)
    [client] = cluster.launch(servers=1, workers=1, **constants(NO_JOB_POLL))
    publish(client, MODEL)
    add(client, "by a server")
    script = "from dynmodel.records import Records; Records('Item').create({'name': 'by a command'})"
    assert cluster.start("shell", "--no-imports", "-c", script).wait() == 0
    eventually(lambda: len(mail.messages) == 2 and statuses(cluster) == {"DELIVERED"})

    cluster.workers.pop().stop()
    client.call("PATCH", f"data/Item/{add(client, 'with a run')['id']}/", {"name": "behind it"})
    assert statuses(cluster) == {"DELIVERED", "SENDING", "WAITING"}, "The write itself starts its first run."
    assert cluster.start("backup", backup := str(tmp_path / "backup.zip")).wait() == 0
    (folder := tmp_path / "copy").mkdir()
    with closing(Cluster(folder)) as copy:
        connect(copy, webhook, mail)
        assert copy.start("load-backup", backup).wait() == 0
        [client] = copy.launch(servers=1, workers=1)
        add(client, "new")
        eventually(lambda: not copy.query("SELECT 1 FROM dynmodel_agent_run WHERE finished_at IS NULL"))
        assert ([call.data["after"]["name"] for call in webhook.calls[2:]], len(mail.messages)) == (["new"], 3)

        browser, page = copy.browser(client), "dynmodel_agent/automationfiring/?result=held"
        held = [key for (key,) in copy.query("SELECT firing_id FROM dynmodel_agent_delivery WHERE status = 'HELD'")]
        assert Form(browser, page).send(action="send_again", _selected_action=held, index=0).saved
        eventually(lambda: statuses(copy) == {"DELIVERED"})
        assert [each["Subject"] for each in mail.messages[3:]] == ["with a run", "behind it"]
