import json

import pytest
from django.contrib.admin.models import CHANGE, LogEntry
from django.core.files.base import ContentFile

from dynmodel.errors import ConflictError, PermissionDeniedError, ProtectedRecordError
from dynmodel.host import writing
from dynmodel.records import Records, read_changes, undo_change_set
from tests.support.change_log import uploads, whole_database
from tests.support.model import change, records, update, values
from tests.support.threads import race


@pytest.mark.slow
@pytest.mark.parametrize("in_trash", [False, True])
def test_nothing_stays_of_an_erased_record_but_that_it_is_gone(customers, api, django_user_model, in_trash):
    customers.create({"name": "Bob", "code": "008", "scan": ContentFile(b"b", "bob.txt")})
    customers.update(1, {"name": "Ann Secret", "code": "0077001", "scan": ContentFile(b"1", "secret-1.txt")})
    customers.update(1, {"scan": ContentFile(b"2", "secret-2.txt")})
    Records("Booking").update(1, {"days": 918273645})
    Records("Booking").delete(1)
    change(update("Customer", "code", type="integer"), update("Customer", "scan", type="string"), confirm=True)
    LogEntry.objects.log_actions(django_user_model.objects.get().pk, records("Customer").all(), CHANGE)
    if in_trash:
        customers.delete(1)
    last, stored = read_changes(size=200).results[-1]["sequence"], whole_database()
    counts = {"erased": {"Customer": 1, "Booking": 2}}
    assert api.json("POST", "data/Customer/1/erase/?dry_run=true") == counts
    assert (read_changes(after=last).count, len(uploads())) == (0, 3)

    assert api.json("POST", "data/Customer/1/erase/") == counts
    traces = ["Ann Secret", "ann@example.com", "0077001", "secret-1", "secret-2", "918273645"]
    assert all(each in stored for each in traces)
    assert [each for each in traces if each in whole_database()] == []
    assert (uploads(), LogEntry.objects.get().object_repr, values("Customer", "name")) == (["bob.txt"], "Bob", ["Bob"])
    told = read_changes(after=last).results
    assert [(each["entity"], each["id"]) for each in told] == [("Booking", 1), ("Booking", 2), ("Customer", 1)]
    assert {(each["action"], str(each["before"]), str(each["after"])) for each in told} == {("delete", "{}", "{}")}
    assert customers.history(1).results == told[-1:]
    with pytest.raises(ConflictError, match="values were not kept"):
        undo_change_set(told[0]["change_set"])


def test_records_that_only_link_to_it_stay_and_so_does_the_rest_of_its_delete(customers):
    customers.create({"name": "Bob", "rep": 1})
    assert Records("Rep").erase(1) == {"Rep": 1}
    assert values("Customer", "rep") == [None, None]
    with writing():
        records("Customer").all().delete()
    deletion = customers.history(2).results[0]["change_set"]
    customers.erase(1)
    undo_change_set(deletion)
    assert (values("Customer", "name"), values("Booking", "days")) == (["Bob"], [])


def test_a_file_that_another_record_has_too_is_kept(customers):
    customers.update(1, {"scan": ContentFile(b"1", "shared.txt")})
    records("Customer").create(name="Bob", scan=records("Customer").get().scan.name)
    customers.erase(1)
    assert uploads() == ["shared.txt"]


def test_an_inline_record_is_no_longer_named_in_the_admin_log_of_its_parent(customers, django_user_model):
    message = [{"added": {"name": "booking", "object": "Secret trip"}}]
    LogEntry.objects.log_actions(django_user_model.objects.create().pk, records("Customer").all(), CHANGE, message)
    Records("Booking").erase(1)
    assert json.loads(LogEntry.objects.get().change_message) == [{"added": {"name": "booking", "object": ""}}]


def test_only_an_administrator_erases_and_not_what_is_still_needed(customers, api, django_user_model):
    clerk = django_user_model.objects.create(username="clerk")
    clerk.groups.add(clerk.groups.model.objects.get(name="Sales"))
    with pytest.raises(PermissionDeniedError):
        Records("Customer", clerk).erase(1)
    for key in ("2", "x"):
        api("POST", f"data/Customer/{key}/erase/", expect=404)
    change(update("Booking", "customer", on_delete="protect"))
    with pytest.raises(ProtectedRecordError):
        customers.erase(1)
    assert customers.history(1).results[0]["after"]["name"] == "Ann"


def test_a_record_does_not_come_back_while_it_is_erased(customers):
    customers.delete(1)
    deletion = customers.change_set
    erased, _ = race(lambda: customers.erase(1), lambda: undo_change_set(deletion))
    assert erased == {"Customer": 1, "Booking": 2}
    assert "ann@example.com" not in whole_database()
