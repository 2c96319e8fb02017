"""The how-to's model does what the page says of it."""

from contextlib import closing
from datetime import UTC, datetime

import pytest
import yaml

from agent.automations.schedules import start_due_schedules
from dynmodel.records import Records
from dynmodel.review import review
from tests.support.model import publish_yaml, snapshot
from tests.support.receivers import MailServer, WebhookReceiver
from tests.support.server import eventually
from tests.test_docs import block, blocks


def test_the_rental_business_works_as_described(make_user, api_for):
    publish_yaml(block("docs/rental-business.md", "yaml"))
    users = [
        make_user(name, groups=[group]) for name, group in (("ann", "Sales"), ("bo", "Sales"), ("max", "Managers"))
    ]
    ann, bo, manager = map(api_for, users)
    manager("POST", "data/Asset/", {"name": "Van", "day_rate": 80}, 201)
    for api, name in ((ann, "Harbour Cafe"), (bo, "Hill Farm")):
        api("POST", "data/Customer/", {"name": name}, 201)
    assert [each["name"] for each in ann.json("GET", "data/Customer/")["results"]] == ["Harbour Cafe"]
    ann("PATCH", "data/Customer/1/", {"owner": users[1].pk}, 403)

    def book(api, customer, first, last, expect=201):
        days = {"starts": f"2031-03-{first:02}T09:00Z", "ends": f"2031-03-{last:02}T09:00Z"}
        return api.json("POST", "data/Booking/", {"customer": customer, "asset": 1, **days}, expect)

    booking = book(ann, 1, 1, 4)
    assert (booking["number"], booking["total"], booking["changed_by"]) == ("B-2031-0001", "240.00", users[0].pk)
    assert book(bo, 2, 3, 6, 400)["message"] == "The asset is booked for part of that time."
    assert list(book(bo, 1, 4, 6, 400)["fields"]) == ["customer"]
    assert book(bo, 2, 4, 6)["number"] == "B-2031-0002"
    van = bo.json("GET", "data/Asset/1/")
    assert (van["my_bookings"], van["all_bookings"]) == (1, 2)

    path = f"data/Booking/{booking['id']}/"
    bo("GET", path, expect=404)
    ann("PATCH", path, {"number": "B-1"}, 403)
    assert ann.json("PATCH", path, {"total": 200}, 400)["message"] == "Only a manager may lower a price."
    assert manager.json("PATCH", path, {"total": 200})["changed_by"] == users[2].pk
    payment = ann("PATCH", path, {"status": "paid"}, 200)["Change-Set"]
    assert [manager.json(method, path, {"total": 250}, 409)["code"] for method in ("PATCH", "DELETE")] == [
        "PROTECTED"
    ] * 2
    ann("POST", f"change-sets/{payment}/undo/", {}, 200)
    assert ann.json("GET", path)["status"] == "reserved"


@pytest.fixture
def receiver(settings):
    with closing(WebhookReceiver().start()) as receiver:
        settings.DYNMODEL = {"WEBHOOKS": receiver.setting("accounting")}
        yield receiver


@pytest.fixture
def mail_server(settings, receiver):
    with closing(MailServer().start()) as server:
        server.use_in(settings)
        yield server


@pytest.mark.production
def test_its_automations_work_as_described(make_user, api_for, worker, lab, receiver, mail_server):
    model, more = map(yaml.safe_load, blocks("docs/rental-business.md", "yaml"))
    [entity] = [each for each in model["entities"] if each["name"] == "Booking"]
    entity |= more | {"attributes": entity["attributes"] + more["attributes"]}
    exec(block("docs/rental-business.md", "python"), {"__name__": "rental"})
    codes = [each.code for each in review(snapshot(yaml.safe_dump(model))).findings]
    assert (codes.count("SENDS_DATA_OUT"), codes.count("RECEIVER_MISSING")) == (3, 0)
    publish_yaml(yaml.safe_dump(model), confirm=True)
    ann, manager = (api_for(make_user(group, groups=[group])) for group in ("Sales", "Managers"))
    manager("POST", "data/Asset/", {"name": "Van", "day_rate": 80}, 201)
    ann("POST", "data/Customer/", {"name": "Harbour Cafe", "email": "cafe@example.com"}, 201)
    days = {"starts": "2020-03-01T09:00Z", "ends": "2020-03-04T09:00Z"}
    ann("POST", "data/Booking/", {"customer": 1, "asset": 1, "status": "out", **days}, 201)
    path = "data/Booking/1/"

    manager("POST", f"{path}automations/approve_discount/", expect=409)
    ann("PATCH", path, {"asked_total": 200}, 200)
    ann("POST", f"{path}automations/approve_discount/", expect=403)
    approved = manager.json("POST", f"{path}automations/approve_discount/", expect=200)
    assert (approved["total"], approved["asked_total"]) == ("200.00", None)

    for monday in (datetime(2091, 1, 1, 7, 59, tzinfo=UTC), datetime(2091, 1, 1, 8, tzinfo=UTC)):
        start_due_schedules(monday)
    mail = eventually(lambda: mail_server.messages)[0]
    assert (mail["To"], mail["Subject"]) == ("cafe@example.com", "Booking B-2020-0001 is overdue")

    ann("POST", f"{path}automations/report_damage/", expect=200)
    [question] = eventually(lambda: manager.json("GET", "inbox/")["results"])
    ann("PATCH", path, {"total": 210}, 200)
    manager("POST", f"inbox/{question['request_id']}/", {"answer": {"fee": "35.50"}}, 202)
    eventually(lambda: Records("Booking").get(1)["total"] == "245.50")

    ann("PATCH", path, {"status": "paid"}, 200)
    [call] = eventually(lambda: receiver.calls)
    assert (call.event["type"], call.data["after"]["status"]) == ("Booking.paid", "paid")
