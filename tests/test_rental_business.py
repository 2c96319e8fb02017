"""The how-to's model does what the page says of it."""

from tests.support.model import publish_yaml
from tests.test_docs import block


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
