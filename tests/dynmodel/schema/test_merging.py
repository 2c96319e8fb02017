import pytest

from dynmodel.schema import Document, diff, read_yaml, validate, write_yaml
from dynmodel.schema.merging import merge
from dynmodel.schema.uids import assign_uids

BASE = """
enumerations:
- {name: State, values: [{name: new, uid: n}, {name: done, uid: d}]}
entities:
- name: Order
  uid: o
  attributes:
  - {name: net, type: decimal, uid: net}
  - {name: note, type: string, uid: note}
  - {name: state, type: enum, enumeration: State, uid: s}
  permissions: {view: [Sales]}
"""
NOTE = "  - {name: note, type: string, uid: note}\n"


def read(*edits, used=()):
    text = BASE
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return assign_uids(read_yaml(text).document, Document(), used)


def added(attribute):
    return NOTE, f"{NOTE}  - {attribute}\n"


@pytest.mark.parametrize(
    ("mine", "theirs", "expected", "conflict"),
    [
        (added("{name: a, type: text}"), added("{name: b, type: text}"), ["name: a,", "name: b,"], None),
        (
            added("{name: gross, type: decimal, formula: net * 2}"),
            ("name: net", "name: price"),
            ["formula: price * 2"],
            None,
        ),
        (
            ("name: net", "name: price"),
            added("{name: gross, type: decimal, formula: net * 2}"),
            ["formula: price * 2"],
            None,
        ),
        (("uid: s}", "default: new, uid: s}"), ("name: new", "name: open"), ["default: open"], None),
        (("[Sales]", "[Sales, Mine]"), ("[Sales]", "[Theirs]"), ["view: [Theirs, Mine]"], None),
        (
            ("uid: note", "length: 9, uid: note"),
            ("uid: note", "index: true, uid: note"),
            ["length: 9, index: true"],
            None,
        ),
        (("uid: note", "length: 9, uid: note"), ("uid: note", "length: 5, uid: note"), ["length: 9"], "length to 5"),
        (("string,", "integer,"), ("string,", "text, length: 5,"), ["note, type: integer, uid"], "made it text"),
        (("name: note", "name: a"), ("name: note", "name: b"), ["name: a,"], "renamed note to b"),
        (("uid: note", "index: true, uid: note"), (NOTE, ""), ["name: note"], "They removed Order.note"),
        ((NOTE, ""), ("uid: note", "index: true, uid: note"), ["uid: net}\n  - {name: state"], "stays removed"),
        (("uid: o\n", "uid: o\n  label: Job\n"), (NOTE, ""), ["label: Job", "uid: net}\n  - {name: state"], None),
    ],
)
def test_edits_are_carried_over_and_each_conflict_is_told(mine, theirs, expected, conflict):
    merged, conflicts = merge(read(), read(mine), read(theirs))
    assert ([each for each in expected if each not in write_yaml(merged)], validate(merged)) == ([], [])
    assert [conflict in each for each in conflicts] == [True] * bool(conflict)


PART = "entities:\n", "entities:\n- {name: Part, uid: p}\n"
OTHER_PART = "entities:\n", "entities:\n- {name: Part, uid: p2}\n"
LINK = added("{name: part, type: reference, to: Part}")


@pytest.mark.parametrize(
    ("mine", "theirs", "conflict"),
    [
        ([PART, ("name: note", "name: a")], [PART, added("{name: a, type: date}")], "a different Order.a."),
        ([PART, added("{name: A, type: date}")], [PART, ("name: note", "name: a")], "a different Order.A."),
        ([PART, ("name: Part", "name: Job")], [PART, ("name: Order", "name: Job")], "a different Job."),
        ([PART, ("name: new", "name: x")], [PART, ("name: done", "name: x")], "a different State.x."),
        ([PART, LINK], [], "They removed Part, which your Order.part needs. Change or remove"),
        ([], [PART, LINK], "You removed Part, which their Order.part needs."),
        ([PART, LINK], [OTHER_PART], "It now uses the other Part."),
        ([PART, added("{name: a, type: string, formula: note}")], [PART, (NOTE, "")], "do not fit together"),
        ([PART, ("uid: o\n", "uid: o\n  display: note\n")], [PART, (NOTE, "")], "do not fit together"),
    ],
)
def test_edits_that_are_sound_apart_and_wrong_together_are_a_conflict(mine, theirs, conflict):
    assert validate(read(*mine)) == validate(read(*theirs)) == []
    (told,) = merge(read(PART), read(*mine), read(*theirs))[1]
    assert conflict in told


def test_an_error_of_ones_own_is_no_conflict():
    mine = read(added("{name: note, type: reference, to: Nothing}"))
    assert merge(read(), mine, read(("name: net", "name: price")))[1] == []


def test_what_both_have_added_under_one_name_keeps_their_uid_and_so_their_data():
    theirs = read(added("{name: due, type: date}"))
    mine = read(added("{name: due, type: date, index: true}"), used=theirs.uids() - read().uids())
    merged, conflicts = merge(read(), mine, theirs)
    assert (merged.uids(), merged.entities[0].attributes[2].index, conflicts) == (theirs.uids(), True, [])


def test_a_change_to_one_part_of_the_views_or_permissions_is_told_in_words():
    after = read(("[Sales]}", "[Sales, Staff]}\n  views: {list: {columns: [net, note]}, read_only: true}"))
    assert [change.message for change in diff(read(), after)] == [
        "Change entity Order: permission to view from Sales to Sales, Staff; list columns from none to net, note; "
        "read-only from none to true"
    ]
