"""What a purge does to the change log."""

import pytest
from django.contrib.admin.models import CHANGE, LogEntry
from django.core.files.base import ContentFile

from dynmodel.errors import NotFoundError
from dynmodel.publishing import list_retired, purge
from dynmodel.records import Records, read_changes, undo_change_set
from tests.support.change_log import deleted, uploads, whole_database
from tests.support.model import change, go_back, records, remove, update, values


def test_a_purged_attribute_leaves_no_value_in_the_log(customers):
    customers.update(1, {"code": "first secret"})
    only_that = customers.change_set
    customers.update(1, {"code": "second secret", "scan": ContentFile(b"1", "scan.txt"), "rate": 5})
    mixed, deletion = customers.change_set, deleted("Customer")
    change(remove("Customer", "code"), remove("Customer", "scan"))
    code, scan = list_retired()
    assert (code.rows, code.changes, scan.changes) == (0, 4, 2)
    assert code.message.endswith("Its values in 4 changes in the history and the trash go too.")
    purge(confirm=True)
    assert ("secret" in whole_database(), uploads()) == (False, [])
    go_back(1)
    undo_change_set(deletion)
    undo_change_set(mixed)
    assert [customers.get(1)[name] for name in ("code", "scan", "rate")] == [None, None, "100.00"]
    with pytest.raises(NotFoundError):
        undo_change_set(only_that)


def test_purged_originals_leave_the_converted_values_in_the_log(customers):
    customers.update(1, {"code": "0070001"})
    customers.update(1, {"code": "000070001"})
    customers.update(1, {"code": "0080001"})
    last, deletion = customers.change_set, deleted("Customer")
    change(update("Customer", "code", type="integer"))
    assert "5 changes in the history and the trash are converted" in list_retired()[0].message
    purge(confirm=True)
    assert [(each["before"].get("code"), each["after"].get("code")) for each in customers.history(1).results] == [
        (80001, None),
        (70001, 80001),
        (7, 70001),
        (None, 7),
    ]
    assert undo_change_set(deletion)["notes"] == undo_change_set(last)["notes"] == []
    go_back(1)
    assert values("Customer", "code") == ["70001"]


def test_a_purged_entity_takes_its_log_and_no_logged_link_reaches_its_successors(customers, django_user_model):
    LogEntry.objects.log_actions(django_user_model.objects.create().pk, records("Rep").all(), CHANGE)
    Records("Rep").create({"name": "Rob"})
    deletion, _ = deleted("Customer"), deleted("Rep", 2)
    change(remove("Customer", "rep"), {"action": "remove_entity", "entity": "Rep"}, confirm=True)
    [entity] = [each for each in list_retired() if each.kind == "entity"]
    assert entity.message.endswith("Its history of 3 changes goes too, and so does its trash of 1 record.")
    purge([entity.id])
    assert "Rita" not in whole_database()
    go_back(1)
    assert Records("Rep").create({"name": "Stranger"})["id"] == 1
    assert read_changes(entity="Rep").count == 1
    assert "does not fit Rep any more" in undo_change_set(deletion)["notes"][0]
    assert values("Customer", "rep") == [None]


def test_a_purge_keeps_the_files_that_the_trash_and_an_undo_need(customers):
    for name in ("old", "new"):
        customers.update(1, {"scan": ContentFile(name.encode(), f"{name}.txt")})
    replacement, deletion = customers.change_set, deleted("Customer")
    assert purge(confirm=True) == []
    undo_change_set(deletion)
    undo_change_set(replacement)
    with customers.open_file(1, "scan") as content:
        assert content.read() == b"old"
