import io

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command

from agent.graph import registry
from dynmodel.errors import ConflictError, NotFoundError
from dynmodel.models import Change, PrunedChangeSet
from dynmodel.publishing import list_retired, purge
from dynmodel.records import Records, read_changes, undo_change_set
from dynmodel.records.changelog.pruning import Pruned, prune_history
from tests.support.change_log import deleted, keeping, let_pass, uploads, whole_database
from tests.support.model import change, go_back, update, values
from tests.support.threads import race


def test_changes_go_once_they_are_older_than_their_entity_keeps_them(customers, monkeypatch):
    monkeypatch.setattr("dynmodel.records.changelog.pruning.BATCH_SIZE", 2)
    change(keeping("Tag", 30), confirm=True)
    let_pass(2)
    Records("Tag").update(1, {"name": "pink"})
    let_pass(29)
    registry.periodic_jobs["dynmodel.prune-history"].call()
    assert ([each["action"] for each in read_changes(entity="Tag").results], read_changes().count) == (["update"], 5)
    let_pass(335)
    last, output = Change.objects.latest("id").pk, io.StringIO()
    call_command("dynmodel_prune_history", stdout=output, skip_checks=True)
    assert (output.getvalue(), read_changes().count) == ("Deleted 5 changes, and dropped the values of 0 more.\n", 0)
    customers.update(1, {"code": "8"})
    assert read_changes(after=last).count == 1


def test_with_no_days_the_values_go_and_who_changed_what_stays_for_a_year(customers):
    customers.update(1, {"code": "old secret"})
    customers.update(1, {"code": "8"})
    change(keeping("Customer", 0), confirm=True)
    let_pass(364)
    assert prune_history() == Pruned(deleted=0, emptied=3)
    assert "old secret" not in whole_database()
    assert [each["action"] for each in customers.history(1).results] == ["update", "update", "create"]
    with pytest.raises(ConflictError, match="values were not kept"):
        customers.undo(customers.change_set)
    let_pass(2)
    prune_history()
    assert customers.history(1).count == 0


def test_an_undo_says_that_a_part_of_its_change_set_was_pruned(customers):
    change(keeping("Booking", 30), confirm=True)
    deletion = deleted("Customer")
    let_pass(31)
    prune_history()
    with pytest.raises(ConflictError, match="A part of this is no longer in the history"):
        undo_change_set(deletion)
    assert len(undo_change_set(deletion, keep_later_edits=True)["notes"]) == 1
    assert (values("Customer", "name"), values("Booking", "days")) == (["Ann"], [])
    let_pass(366)
    prune_history()
    assert not PrunedChangeSet.objects.exists()


def test_an_undo_beside_the_pruning_is_whole_or_refused(customers):
    change(keeping("Booking", 30), confirm=True)
    deletion = deleted("Customer")
    let_pass(31)
    _, undone = race(prune_history, lambda: undo_change_set(deletion))
    is_refused = isinstance(undone, ConflictError | NotFoundError)
    assert (values("Customer", "name"), values("Booking", "days")) == (([], []) if is_refused else (["Ann"], [3, 5]))


def test_the_originals_and_files_of_a_record_that_has_left_the_trash_can_be_purged_alone(customers):
    customers.update(1, {"scan": ContentFile(b"1", "ann.txt")})
    customers.create([{"name": "Bo", "code": "008"}, {"name": "Cy", "code": "009"}])
    change(update("Customer", "code", type="integer"), confirm=True)
    deleted("Customer")
    let_pass(366)
    deletion = deleted("Customer", 2)
    assert [each.attribute for each in list_retired()] == ["code"]
    prune_history()
    _, *freed = list_retired()
    assert [(each.kind, each.rows) for each in freed] == [("originals", 1), ("files", 1)]
    purge([each.id for each in freed])
    assert ([each.rows for each in list_retired()], uploads()) == ([2], [])
    undo_change_set(deletion)
    go_back(1)
    assert values("Customer", "code") == ["008", "009"]
