"""What a review says of `locked`, of `on_save` and of rules about a write."""

import pytest

from dynmodel.records import Records
from dynmodel.review import review
from tests.support.model import change, edited, live_yaml, publish_yaml, rename, snapshot, values

MODEL = """
entities:
  - name: Asset
    attributes: [{name: name, type: string}]
  - name: Booking
    attributes:
      - {name: asset, type: reference, to: Asset}
      - {name: day, type: integer}
      - {name: seen, type: integer%s}
"""
CODES = ("RULE_BROKEN", "RULE_LIMITS_EDITS", "RECORDS_LOCKED", "ON_SAVE_REPLACES_VALUES", "ON_SAVE_WAITS")


def found(candidate):
    return [(each.code, each.severity, each.rows) for each in review(candidate).findings if each.code in CODES]


def model(seen="", more=""):
    return snapshot(MODEL % seen + f"    {more}\n")


@pytest.fixture(autouse=True)
def bookings(database):
    publish_yaml(MODEL % "")
    Records("Asset").create({"name": "Van"})
    Records("Booking").create([{"asset": 1, "day": 1, "seen": 7}, {"asset": 1, "day": 1}, {"asset": 1, "day": 5}])


def test_a_rule_blocks_a_publish_only_for_records_that_break_it_whoever_writes():
    for check, expected in {
        "count(asset.bookings where id != this.id and day = this.day) = 0": [("RULE_BROKEN", "error", 2)],
        "day >= old(day)": [],
        "day > old(day)": [("RULE_LIMITS_EDITS", "advice", 3)],
        "day < 5 or in_group('Managers')": [("RULE_LIMITS_EDITS", "advice", 1)],
        "user() is not null": [("RULE_LIMITS_EDITS", "advice", 3)],
        "day < 5 and day >= old(day)": [("RULE_BROKEN", "error", 1)],
    }.items():
        assert found(model(more=f'rules: [{{name: r, check: "{check}"}}]')) == expected, check


def test_a_new_or_changed_lock_says_how_many_records_it_locks():
    first = model(more="locked: day = 1")
    assert found(first) == [("RECORDS_LOCKED", "advice", 2)]
    publish_yaml(first.candidate_yaml)

    assert found(edited(rename("Booking", "day", "slot"))) == []
    assert found(model(more="locked: day = 9")) == [("RECORDS_LOCKED", "advice", 0)]
    assert found(model(more="locked: asset.name = 'Van' and user() is null")) == [("RECORDS_LOCKED", "advice", 3)]


def test_on_save_leaves_stored_values_until_a_record_changes():
    typed = model(seen=", on_save: day * 10")
    assert found(typed) == [("ON_SAVE_REPLACES_VALUES", "confirm", 1)]
    publish_yaml(typed.candidate_yaml, confirm=True)
    Records("Booking").update(3, {"day": 6})
    assert values("Booking", "seen") == [7, None, 60]

    assert found(edited(rename("Booking", "day", "slot"))) == []
    change(rename("Booking", "day", "slot"))
    assert found(snapshot(live_yaml().replace("slot * 10", "slot * 20"))) == [("ON_SAVE_WAITS", "advice", 3)]
