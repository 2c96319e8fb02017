import pytest

from dynmodel.publishing import ConfirmationRequiredError
from dynmodel.records import Records
from dynmodel.schema import ModelInvalidError, diff, read_yaml
from dynmodel.schema.merging import merge
from tests.support.change_log import keeping, let_pass
from tests.support.model import change, findings_going_back, findings_of, publish_yaml


def with_days(days):
    history = "" if days is None else f", history: {{keep_days: {days}}}"
    return read_yaml(f"entities: [{{name: Note, uid: note{history}}}]").document


@pytest.fixture
def notes(database):
    """One change each from 100 days ago, 40 days ago and today."""
    publish_yaml("entities: [{name: Note, attributes: [{name: text, type: text}]}]")
    for days in (60, 40, 0):
        Records("Note").create({"text": "a"})
        let_pass(days)


@pytest.mark.parametrize(("days", "count"), [(400, None), (120, None), (90, 1), (30, 2), (0, 3)])
def test_a_shorter_history_must_be_confirmed_with_what_it_takes(notes, days, count):
    finding = findings_of(keeping("Note", days)).get("HISTORY_SHORTENED")
    assert (finding and (finding.rows, finding.severity)) == (count and (count, "confirm"))


def test_consent_to_one_limit_does_not_cover_a_shorter_one(notes):
    agreed = findings_of(keeping("Note", 90))["HISTORY_SHORTENED"].id
    with pytest.raises(ConfirmationRequiredError, match="for 30 days deletes 2 changes for good"):
        change(keeping("Note", 30), confirm=[agreed])


def test_a_restore_that_shortens_the_history_must_be_confirmed_too(notes):
    change(keeping("Note", 1000))
    let_pass(300)
    assert findings_going_back(1)["HISTORY_SHORTENED"].rows == 1
    change({"action": "remove_entity", "entity": "Note"}, confirm=True)
    assert findings_going_back(1)["HISTORY_SHORTENED"].rows == 1
    assert "HISTORY_SHORTENED" not in findings_going_back(2)


def test_a_change_of_the_days_is_told_in_words_and_carried_over():
    assert [each.message for each in diff(with_days(None), with_days(0))] == [
        "Change entity Note: days of history from 365 to 0"
    ]
    theirs = read_yaml("entities: [{name: Memo, uid: note}]").document
    merged, conflicts = merge(with_days(None), with_days(30), theirs)
    assert (merged.entities[0].name, merged.entities[0].history.keep_days, conflicts) == ("Memo", 30, [])
    assert merge(with_days(None), with_days(30), with_days(90))[1] == [
        "Note: they set keep_days to 90. Your change stands instead."
    ]


@pytest.mark.parametrize("days", ["-1", "false", "forever", "1.5"])
def test_days_are_a_whole_number(days):
    with pytest.raises(ModelInvalidError, match="keep_days"):
        with_days(days)
