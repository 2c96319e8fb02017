import threading
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.db import connection, connections, transaction
from django.db.models import F, ProtectedError

from dynmodel.errors import StaleBaselineError
from dynmodel.host import get_entity_class, save_record, writing
from dynmodel.records import Records, read_changes
from dynmodel.signals import record_changed
from tests.dynmodel.every_type import EVERY_TYPE, RECORD
from tests.dynmodel.records.conftest import RENTALS
from tests.support.model import add, change, go_back, publish_yaml, records, remove, rename, update

postgresql_only = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time")


class Log:
    """What has been logged since it was last asked."""

    def __init__(self):
        self.after = 0
        self.new()

    def new(self):
        self.changes = read_changes(after=self.after, size=200).results
        self.after = self.changes[-1]["sequence"] if self.changes else self.after
        return [(each["action"], each["entity"], each["id"], each["before"], each["after"]) for each in self.changes]

    @property
    def change_sets(self):
        return len({each["change_set"] for each in self.changes})


def test_history_says_who_changed_what_through_what(customers, api):
    response = api("PATCH", "data/Customer/1/", {"rate": 150, "name": "Ann"}, 200)
    api("PATCH", "data/Customer/1/", {"rate": "150.0"}, 200)
    api("DELETE", "data/Customer/1/", expect=204)

    deleted, changed, created = api.json("GET", "data/Customer/1/history/")["results"]
    assert changed | {"sequence": 0, "occurred_at": ""} == {
        "sequence": 0,
        "change_set": response["Change-Set"],
        "occurred_at": "",
        "actor": "root",
        "source": "api",
        "entity": "Customer",
        "id": 1,
        "action": "update",
        "before": {"rate": "100.00"},
        "after": {"rate": "150.00"},
    }
    assert (created["action"], created["actor"], created["before"]) == ("create", None, {})
    assert (deleted["before"], deleted["after"]) == (created["after"] | {"rate": "150.00"}, {})
    api("GET", "data/Customer/2/history/", expect=404)
    api("GET", "data/Customer/1/history/?sise=1", expect=400)


def test_every_type_is_logged_as_the_api_spells_it_and_comes_back_from_the_trash(database):
    publish_yaml(EVERY_TYPE)
    Records("Page").create({"name": "one"})
    errors = Records("Error")
    stored = errors.create(RECORD)
    assert errors.history(1).results[0]["after"] == {name: stored[name] for name in RECORD}
    errors.update(1, {name: stored[name] for name in RECORD})
    assert errors.history(1).count == 1
    errors.delete(1)
    errors.undo(errors.change_set)
    assert errors.get(1) == stored


def test_a_delete_logs_its_cascade_and_what_it_empties_as_one_change_set(customers):
    log = Log()
    Records("Rep").delete(1)
    assert log.new() == [
        ("update", "Customer", 1, {"rep": 1}, {"rep": None}),
        ("delete", "Rep", 1, {"name": "Rita"}, {}),
    ]
    Records("Tag").delete(1)
    assert log.new()[0] == ("update", "Customer", 1, {"tags": [1, 2]}, {"tags": [2]})
    customers.delete(1)
    assert [each[:3] for each in log.new()] == [
        ("delete", "Booking", 1),
        ("delete", "Booking", 2),
        ("delete", "Customer", 1),
    ]
    assert log.change_sets == 1


def test_the_orm_logs_each_kind_of_write(customers):
    log, model, tags = Log(), get_entity_class("Customer"), records("Tag")
    ann = model.objects.get()

    def only_change():
        [entry] = log.new()
        return entry[0], *entry[2:]

    ann.rate = F("rate") + 1
    ann.save()
    assert only_change() == ("update", 1, {"rate": "100.00"}, {"rate": "101.00"})
    assert model.objects.filter(rate__gt=0).update(rate=F("rate") * 2, tier="gold") == 1
    assert only_change() == ("update", 1, {"rate": "101.00", "tier": None}, {"rate": "202.00", "tier": "gold"})
    ann.code = "8"
    model.objects.bulk_update([ann], ["code"])
    assert only_change() == ("update", 1, {"code": "007"}, {"code": "8"})
    ann.tags.set([2, 3])
    assert [each[4] for each in log.new()] == [{"tags": [2]}, {"tags": [2, 3]}]
    assert log.change_sets == 1
    ann.tags.clear()
    assert only_change() == ("update", 1, {"tags": [2, 3]}, {"tags": []})
    model.tags.through.objects.create(source=ann, target_id=1)
    assert only_change() == ("update", 1, {"tags": []}, {"tags": [1]})
    tags.bulk_create([tags.model(name="pink")])
    assert only_change() == ("create", 4, {}, {"name": "pink"})
    tags.bulk_create([tags.model(id=4, name="x"), tags.model(id=9, name="grey")], ignore_conflicts=True)
    assert only_change() == ("create", 9, {}, {"name": "grey"})
    upsert = {"update_conflicts": True, "update_fields": ["name"], "unique_fields": ["email"]}
    model.objects.bulk_create([model(name="Anne", email="ann@example.com")], **upsert)
    assert only_change() == ("update", 1, {"name": "Ann"}, {"name": "Anne"})
    assert model.objects.all().delete() == (4, {"dyn.customer": 1, "dyn.booking": 2, "dyn.customer_tags": 1})
    assert len(log.new()) == 3


def test_a_rollback_leaves_nothing_in_the_log_and_is_not_announced(customers):
    log, heard = Log(), []

    def listen(change, **kwargs):
        heard.append((change, connection.in_atomic_block))

    record_changed.connect(listen)
    with transaction.atomic():
        with transaction.atomic():
            customers.update(1, {"code": "lost"})
            transaction.set_rollback(True)
        records("Customer").update(code="kept")
        assert not heard
    record_changed.disconnect(listen)
    assert log.new() == [("update", "Customer", 1, {"code": "007"}, {"code": "kept"})]
    assert heard == [(log.changes[0], False)]


def test_host_writes_in_one_transaction_are_one_change_set(customers, root):
    log = Log()
    with writing(actor=root):
        records("Tag").create(name="a")
        save_record(get_entity_class("Tag")(name="b"))
    assert (len(log.new()), log.change_sets, {each["actor"] for each in log.changes}) == (2, 1, {"root"})
    for name in "cd":
        with transaction.atomic():
            records("Tag").create(name=name)
            records("Rep").create(name=name)
    assert (len(log.new()), log.change_sets) == (4, 2)


def test_a_class_kept_across_a_publish_writes_only_where_its_columns_still_are(customers):
    ann = records("Customer").get()
    change(rename("Customer", "code", "number"), add("Customer", "town", "string"))
    ann.code = "8"
    save_record(ann)
    assert customers.history(1).results[0]["after"] == {"number": "8"}
    for operation in (update("Customer", "number", type="integer"), remove("Customer", "rate")):
        kept = records("Customer").get()
        change(operation, confirm=True)
        for write in (kept.save, lambda: save_record(kept), lambda: type(kept).objects.update(name="x")):  # noqa: B023
            with pytest.raises(StaleBaselineError, match="get_entity_class again"):
                write()
    assert customers.get(1)["name"] == "Ann"


def test_required_links_may_follow_a_new_record_until_the_block_ends(customers):
    change(update("Customer", "tags", required=True))
    model = get_entity_class("Customer")
    with writing():
        save_record(bo := model(name="Bo"))
        bo.tags.add(1)
    with pytest.raises(ValidationError, match="tags"), writing():
        save_record(model(name="Cy"))
    with pytest.raises(ValidationError, match="tags"):
        save_record(di := model(name="Di"))
    assert (di.pk, di._state.adding, model.objects.count()) == (None, True, 2)


def test_history_reads_rightly_after_renames_conversions_and_restores(customers):
    customers.update(1, {"tier": "gold", "code": "008"})
    change(
        rename("Customer", "tier", "level"),
        {"action": "rename_enum_value", "enumeration": "Tier", "value": "gold", "new_name": "top"},
        update("Customer", "code", type="integer"),
        confirm=True,
    )
    customers.update(1, {"code": 9})
    assert [each["after"] for each in customers.history(1).results[:2]] == [
        {"code": 9},
        {"code": "008", "level": "top"},
    ]
    change(remove("Customer", "code"), confirm=True)
    assert (customers.history(1).count, customers.history(1).results[0]["after"]) == (2, {"level": "top"})
    go_back(1)
    assert [each["after"] for each in customers.history(1).results[:2]] == [
        {"code": 9},
        {"code": "008", "tier": "gold"},
    ]


def test_the_log_shows_nothing_that_the_records_would_not(customers, make_user, api_for):
    reader = api_for(make_user("reader", groups=["Readers"]))
    seen = [reader(*each).content for each in (("GET", "changes/"), ("GET", "data/Customer/1/history/"))]
    etag = reader("GET", "data/Customer/1/")["ETag"]
    customers.update(1, {"credit": 777})
    hidden = customers.change_set
    Records("Booking").update(1, {"days": 777})
    assert [reader(*each).content for each in (("GET", "changes/"), ("GET", "data/Customer/1/history/"))] == seen
    assert reader("GET", "data/Customer/1/")["ETag"] == etag
    [created] = reader.json("GET", "changes/")["results"]
    assert (created["entity"], "credit" in created["after"]) == ("Customer", False)
    reader("GET", "changes/?entity=Booking", expect=403)
    reader("GET", "data/Booking/1/history/", expect=403)
    reader("POST", f"change-sets/{hidden}/undo/", {}, expect=404)


def test_an_entity_that_keeps_no_values_still_logs_who_changed_it(customers):
    publish_yaml(RENTALS.replace("name: Customer\n", "name: Customer\n    history: {keep_days: 0}\n"), confirm=True)
    log = Log()
    customers.update(1, {"code": "secret"})
    assert log.new() == [("update", "Customer", 1, {}, {})]
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM dynmodel_change")
        assert "secret" not in str(cursor.fetchall())


def test_a_stale_etag_refuses_the_write(customers, api):
    change(add("Customer", "days", "integer", formula="sum(bookings.days)"))

    def write(method, etag):
        send = getattr(api.client, method)
        return send("/api/v1/data/Customer/1/", {"code": "8"}, "application/json", headers={"If-Match": etag})

    first = api("GET", "data/Customer/1/")["ETag"]
    Records("Booking").update(1, {"days": 4})
    assert api("GET", "data/Customer/1/")["ETag"] != first
    second = write("patch", first)["ETag"]
    assert second == api("GET", "data/Customer/1/")["ETag"]
    assert [write(method, first).json()["code"] for method in ("patch", "put", "delete")] == ["PRECONDITION_FAILED"] * 3
    records("Customer").get().tags.add(3)
    assert (write("patch", second).status_code, write("delete", "*").status_code) == (412, 204)


def test_a_delete_leaves_no_record_invalid_and_names_nothing_hidden(customers, api, make_user, api_for):
    rule = {
        "action": "set_rule",
        "entity": "Customer",
        "rule": "served",
        "check": "rep is not null",
        "message": "No rep",
    }
    change(update("Customer", "tags", required=True), update("Booking", "customer", on_delete="protect"), rule)
    api("DELETE", "data/Tag/1/", expect=204)
    assert api.json("DELETE", "data/Tag/2/", expect=409)["message"].endswith("Ann: Tags: This is required.")
    with pytest.raises(ProtectedError, match="Ann: No rep"):
        records("Rep").get().delete()
    assert (customers.get(1)["tags"], customers.get(1)["rep"]) == ([2], 1)
    assert "2 records of Booking" in api.json("DELETE", "data/Customer/1/", expect=409)["message"]
    message = api_for(make_user("sales", groups=["Sales"])).json("DELETE", "data/Customer/1/", expect=409)["message"]
    assert message == "Customer 1 is still needed by records that you may not see. Ask an administrator."


def test_a_clash_names_no_hidden_attribute(customers, make_user, api_for):
    change({"action": "add_unique", "entity": "Customer", "attributes": ["name", "credit"]})
    key = customers.create({"name": "Bo", "credit": 9})["id"]
    refusal = api_for(make_user("sales", groups=["Sales"])).json("PATCH", f"data/Customer/{key}/", {"name": "Ann"}, 400)
    assert refusal["fields"] == {"__all__": ["This record would be a duplicate of another."]}


def test_python_queries_take_the_parameters_of_the_api(customers):
    customers.create([{"name": "Bo", "rate": Decimal(5)}, {"name": "Cy", "rate": 7}])
    page = customers.query(rate__lt=Decimal(50), id__in=[1, 2, 3], ordering="-rate", size=1)
    assert (page.count, page.results[0]["name"]) == (2, "Cy")


@postgresql_only
def test_the_feed_waits_for_a_change_that_commits_late(customers):
    log, logged, may_commit = Log(), threading.Event(), threading.Event()

    def slow_writer():
        with writing():
            Records("Tag").create({"name": "slow"})
            logged.set()
            may_commit.wait(60)
        connections.close_all()

    thread = threading.Thread(target=slow_writer)
    thread.start()
    try:
        logged.wait(60)
        Records("Rep").create({"name": "quick"})
        assert log.new() == []
    finally:
        may_commit.set()
        thread.join()
    assert [each[4]["name"] for each in log.new()] == ["slow", "quick"]
