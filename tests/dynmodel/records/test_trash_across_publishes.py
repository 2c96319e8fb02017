"""A record from the trash has the value and the originals that it would have had in its table."""

import pytest
from django.core.files.base import ContentFile

from dynmodel.publishing import list_retired, purge
from dynmodel.records import Records, undo_change_set
from tests.dynmodel.storage.test_originals import keep_originals_inline, parts, start_with
from tests.support.change_log import deleted, whole_database
from tests.support.model import add, change, go_back, publish_yaml, remove, update, values


def test_a_record_that_missed_a_conversion_gets_its_original_from_a_restore(database):
    start_with("007", "abc", "008")
    deletions = [deleted("Part", key) for key in (1, 2, 3)]
    publish_yaml(parts("integer"))
    change(update("Part", "a0", required=True, default=5))
    notes = [undo_change_set(each)["notes"] for each in deletions]
    assert (values("Part", "a0"), notes[1]) == ([7, 5, 8], ["Part 2: “abc” does not fit A0 any more."])
    Records("Part").update(3, {"a0": 9})
    go_back(1)
    assert values("Part", "a0") == ["007", "abc", "9"]


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("comes_back_first", [False, True])
def test_a_record_deleted_after_a_conversion_keeps_its_original(database, inline, comes_back_first):
    start_with("007", "008")
    publish_yaml(parts("integer"), confirm=True)
    if inline:
        keep_originals_inline()
    deletion = deleted("Part")
    steps = [lambda: go_back(1), lambda: undo_change_set(deletion)]
    for step in reversed(steps) if comes_back_first else steps:
        step()
    assert values("Part", "a0") == ["007", "008"]


def test_the_newest_record_keeps_its_original_if_its_attribute_retires_while_it_is_in_the_trash(customers):
    change(update("Customer", "code", type="integer"), confirm=True)
    deletion = deleted("Customer")
    change(remove("Customer", "code"))
    undo_change_set(deletion)
    go_back(1)
    go_back(2)
    go_back(1)
    assert values("Customer", "code") == ["007"]


def test_a_link_becomes_the_name_of_a_record_that_is_in_the_trash_too(customers):
    deletion = deleted("Customer")
    change(update("Booking", "customer", type="string"))
    purge(confirm=True)
    undo_change_set(deletion)
    assert values("Booking", "customer") == ["Ann", "Ann"]


def test_a_fill_is_converted_for_a_record_from_the_trash_as_for_the_others(customers):
    deletion = deleted("Customer")
    change(
        add("Customer", "backup", "reference", to="Rep", fill="'rita'", reverse="backed"),
        add("Customer", "colours", "many", to="Tag", fill="'red, green'", required=True, reverse="painted"),
        add("Customer", "team", "many", to="Rep", fill="rep", reverse="served"),
    )
    undo_change_set(deletion)
    assert [customers.get(1)[name] for name in ("backup", "colours", "team")] == [1, [1, 3], [1]]


def test_a_purge_reaches_the_originals_that_a_delete_took_out_of_the_row(database):
    publish_yaml(parts("file"))
    Records("Part").create({"a0": ContentFile(b"1", "scan.txt")})
    folder = values("Part", "a0")[0].partition("/")[0]
    publish_yaml(parts("string"), confirm=True)
    keep_originals_inline()
    deletion = deleted("Part")
    assert [each.kind for each in list_retired()] == ["originals"]
    purge(confirm=True)
    assert folder not in whole_database()
    undo_change_set(deletion)
    assert (values("Part", "a0"), list_retired()) == (["scan.txt"], [])
