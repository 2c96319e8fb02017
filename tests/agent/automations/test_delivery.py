"""Outside steps with a real worker, a real receiver and a real mail server."""

import logging
import re
from datetime import timedelta

import pytest
from django.core import serializers
from django.utils import timezone

from agent.automations import outbox
from agent.automations.models import Delivery
from agent.graph import agent_names
from agent.graph.analytics import Analytics
from agent.graph.models import JournalEntry, NestedOperation, Run, Task
from agent.graph.worker import Worker
from dynmodel.errors import InvalidArgumentError
from dynmodel.publishing import purge
from dynmodel.records import Records
from dynmodel.records.automations.firings import change_of, has_lost_values
from dynmodel.records.automations.models import Firing
from dynmodel.records.automations.retention import drop_values
from tests.agent.automations.conftest import MODEL
from tests.support.agents import WAIT
from tests.support.model import publish_yaml
from tests.support.receivers import SECRET
from tests.support.server import eventually


@pytest.fixture(autouse=True)
def no_retry_by_itself(monkeypatch):
    monkeypatch.setattr("agent.automations.outcomes.FIRST_DELAY", timedelta(minutes=30))


def idle():
    eventually(lambda: not Delivery.objects.filter(status="SENDING").exists())


def retry_now():
    Delivery.objects.update(due_at=timezone.now())
    outbox.sweep()
    idle()


def stored_by_the_runtime():
    models = (Run, Task, JournalEntry, NestedOperation, Delivery)
    return repr([serializers.serialize("python", each.objects.all()) for each in models])


@pytest.mark.slow
def test_webhooks_keep_their_order_and_their_id_and_a_failure_holds_up_nothing_else(bookings, receiver, worker, caplog):
    caplog.set_level(logging.DEBUG)
    stuck = bookings.create({"number": "Confidential", "days": 0})["id"]
    receiver.answer = lambda call, handler: 500 if (call.path, call.data["id"]) == ("/erp", stuck) else 200
    with pytest.raises(InvalidArgumentError):
        bookings.create({"number": "refused", "days": 30})
    bookings.update(stuck, {"days": 1, "number": "Still confidential"})
    bookings.update(stuck, {"days": 2})
    other = bookings.create({"number": "B", "days": 5})["id"]
    idle()

    def days(name, key):
        return [call.data["after"]["days"] for call in receiver.to(name) if call.data["id"] == key]

    assert (days("erp", stuck), days("erp", other), days("crm", stuck)) == ([1], [5], [1, 2])
    assert Firing.objects.filter(is_pending=True).count() == 2
    retry_now()
    receiver.answer = lambda call, handler: 200
    retry_now()
    assert days("erp", stuck) == [1, 1, 1, 2]
    calls = [call for call in receiver.to("erp") if call.data["id"] == stuck]
    assert [call.id == calls[0].id for call in calls] == [True, True, True, False]
    assert (calls[0].event, calls[0].event["type"]) == (calls[2].event, "Booking.longer")
    assert calls[0].data["before"] == {"number": "Confidential", "days": 0}
    assert (len({call.id for call in receiver.calls}), Firing.objects.filter(is_pending=True).count()) == (6, 0)

    receiver.stop()
    bookings.update(other, {"days": 6})
    idle()
    Delivery.objects.update(queued_at=timezone.now() - timedelta(days=1))
    Delivery.objects.filter(receiver="webhook:erp").update(tries=30)
    retry_now()
    erp, crm = Delivery.objects.filter(firing=Firing.objects.latest("id"))
    assert (erp.status, erp.log[-1]["text"], crm.status) == (
        "FAILED",
        "The receiver refused the connection.",
        "WAITING",
    )
    for secret in ("onfidential", SECRET, f":{receiver.port}/"):
        assert secret not in stored_by_the_runtime() + caplog.text
    assert (Analytics(timezone.now() - WAIT).by_agent(), outbox.AGENT_NAME in agent_names()) == ([], False)


@pytest.mark.slow
def test_a_receiver_that_stalls_takes_no_slot_and_only_a_few_threads(bookings, receiver, lab, monkeypatch):
    monkeypatch.setattr("agent.graph.worker.MAX_PARALLEL_NODES", 2)
    monkeypatch.setattr("agent.automations.sending.webhooks.TIMEOUT_SECONDS", 60)
    receiver.answer = lambda call, handler: 200 if call.path == "/crm" else receiver.released.wait() and 200
    echo = lab.agent(lambda node: node.result("through"), "echo")
    with Worker():
        bookings.create([{"days": 1}] * 6)
        eventually(lambda: (len(receiver.to("crm")), len(receiver.to("erp"))) == (6, 4))
        assert (echo.invoke(max_wait=WAIT), len(receiver.to("erp"))) == ("through", 4)
        receiver.released.set()
        idle()
    assert set(Delivery.objects.values_list("status", "attempts")) == {("DELIVERED", 1)}


@pytest.mark.slow
def test_emails_and_agents(bookings, mail, worker, lab, make_user):
    def write(**values):
        bookings.press(key := bookings.create(values)["id"], "write")
        idle()
        return Delivery.objects.get(firing__record_id=key)

    mail.answer = lambda message: "451 Later" if len(mail.messages) == 1 else "250 OK"
    subject = "Grüße\r\nBcc: spy@example.com\u2028=?utf-8?q?=0ABcc:_spy@example.com?="
    assert write(email="ann@example.com", number=subject).status == "WAITING"
    retry_now()
    first, second = mail.messages
    assert (mail.recipients, first["Message-ID"], first["Bcc"]) == (["ann@example.com"] * 2, second["Message-ID"], None)
    assert first["Subject"].strip() == "Grüße Bcc: spy@example.com = ?utf-8?q?=0ABcc:_spy@example.com?="
    assert (first["From"], first.get_content().strip()) == ("Rentals <desk@example.com>", "For")
    for address in ("ann@example.com\nBcc: spy@example.com", "ann@example.com, spy@example.com", "nobody@example.com"):
        assert write(email=address).status == "FAILED"
    assert (write().status, len(mail.messages), "@example.com" in stored_by_the_runtime()) == ("SKIPPED", 2, False)

    def enrich(node, entity: str, key: int):
        node.once("again", lambda: Records(entity).press(key, "enrich") and None)
        node.result(None)

    lab.agent(enrich)
    sam, key = make_user("sam", groups=["Sales"]), bookings.create({"number": "B"})["id"]
    Records("Booking", sam).press(key, "enrich")
    stopped = eventually(Delivery.objects.filter(receiver="agent:enrich", status="FAILED").first)
    runs = list(Run.objects.filter(agent="enrich").order_by("started_at"))
    assert (len(runs), stopped.log[-1]["text"]) == (10, "10 agents have started one another through automations.")
    assert (runs[0].args, runs[0].user_key, runs[0].observed) == (["Booking", key], str(sam.pk), True)


def test_an_erasure_clears_the_emails_that_read_the_record_through_a_rollup_and_no_others(bookings, monkeypatch):
    guests = Records("Guest").create([{"name": name} for name in ("Ann", "Bob", "Cy", "Di")])
    own = bookings.create([{"email": "a@example.com"}] * 3)
    lines = Records("Line").create([{"booking": b["id"], "guest": g["id"]} for b, g in zip(own, guests, strict=False)])
    for each in own:
        bookings.press(each["id"], "write")

    def bodies():
        return [each.steps[0].get("message", {}).get("body") for each in Firing.objects.order_by("id")]

    Records("Guest").erase(guests[0]["id"])
    assert bodies() == [None, "For Bob", "For Cy"]
    Records("Line").erase(lines[1]["id"])
    assert bodies() == [None, None, "For Cy"]
    monkeypatch.setattr("dynmodel.records.automations.origins.MAX_RECORDS_NOTED", 0)
    bookings.press(own[2]["id"], "write")
    Records("Guest").erase(guests[3]["id"])
    assert bodies() == [None, None, "For Cy", None]
    bookings.erase(own[2]["id"])
    assert Delivery.objects.count() == 2


def test_a_button_sends_the_whole_record_as_it_was_and_a_purge_reaches_that_copy(bookings, receiver, api):
    stored = {"number": "Confidential", "email": None, "days": 0, "margin": 7}
    key = bookings.create(stored)["id"]
    bookings.press(key, "tell")
    bookings.press(key, "shorten")
    bookings.update(key, {"number": "Later"})
    with Worker():
        eventually(lambda: len(receiver.calls) == 2)
        idle()
    told = [(call.data["before"], call.data["after"]) for call in receiver.calls]
    assert told == [(stored, stored), (stored, stored | {"days": -1})]
    for firing in (firings := Firing.objects.order_by("id")):
        page = api.client.get(f"/admin/dynmodel_agent/automationfiring/{firing.pk}/change/")
        assert (page.status_code, "Margin" in page.text, "Days" in page.text) == (200, False, bool(firing.sequences))

    publish_yaml(
        re.sub(r"(?m)^ *- .*name: email\b.*\n", "", MODEL).replace("email: email", "email: number"), confirm=True
    )
    purge(confirm=True)
    assert [len(each.copied_values["record"]) for each in firings.all()] == [3, 3]
    assert change_of(firings.first())["after"] == {"number": "Confidential", "days": 0, "margin": 7}
    drop_values(Firing.objects.all())
    assert [has_lost_values(each) for each in firings.all()] == [True, True]
