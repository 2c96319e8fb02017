"""Where a reshape meets the trash, erasure, defaults and counters."""

import pytest

from dynmodel.models import Change
from dynmodel.records import Records
from dynmodel.records.undo.outcome import UndoConflictError
from dynmodel.storage.models import FilledRecord
from tests.dynmodel.publishing.test_reshaping import COUNTRY, MOVE_OUT, address, create, customers, linked, rows
from tests.support.model import add, change, dump_tables, findings_going_back, go_back, remove, update, values

__all__ = ["customers"]
pytestmark = pytest.mark.slow


def deleted(entity, key):
    (door := Records(entity)).delete(key)
    return door.change_set


def test_whoever_restores_a_record_is_told_what_a_reshape_has_passed_over(customers, make_user):
    grants = {"view": ["Sales"], "add": ["Sales"]}
    change(
        {"action": "set_permissions", "entity": "Customer", "permissions": grants},
        update("Customer", "extra", permissions={"view": []}),
        confirm=True,
    )
    Records("Customer").update(2, {"country": "Mali", "born_in": "Peru, Chad"})
    change_set, sales = deleted("Customer", 2), make_user("sales", groups=["Sales"])
    listed = [linked("Customer", "country", "Country"), linked("Customer", "born_in", "Country", "many")]
    required = update("Customer", "country", required=True)
    change(*MOVE_OUT, remove("Customer", "extra"), COUNTRY, *listed, required, confirm=True)
    with pytest.raises(UndoConflictError, match=r"“Mali” does not fit Country.*first add the record"):
        Records("Customer").undo(change_set)
    Records("Country").create({"name": "Mali"})

    hidden = "Street was removed or moved after the delete, so its value stays hidden."
    notes = Records("Customer", user=sales).undo(change_set, dry_run=True)["notes"]
    assert notes == [
        "Ada: Only a part of “Peru, Chad” matches records, and Born in leaves the rest out.",
        f"Ada: {hidden}",
    ]
    assert f"Ada: {hidden} It is “1 High St”." in Records("Customer").undo(change_set)["notes"]
    go_back(2)
    go_back(3)
    assert rows("Address", "customer", "street") == [(4, "3 Low Rd"), (2, "1 High St")]


def test_a_text_that_was_in_the_trash_gets_its_record_on_the_way_forward(customers):
    Records("Customer").update(2, {"country": "Mali"})
    change_set = deleted("Customer", 2)
    change(COUNTRY, linked("Customer", "country", "Country"), confirm=True)
    go_back(1)
    Records("Customer").undo(change_set)
    go_back(2)
    assert Records("Customer").get(2, expand="country")["country"]["name"] == "Mali"


def test_erasing_reaches_the_children_that_a_restore_has_hidden(customers, client, root):
    link = {"name": "address", "type": "reference", "to": "Address", "on_delete": "cascade"}
    loose = {"name": "customer", "type": "reference", "to": "Customer", "on_delete": "set_null"}
    text, tags = {"name": "text", "type": "string"}, {"name": "tags", "type": "many", "to": "Tag"}
    others = [create("Note", link, text), create("Visit", loose, text)]
    change(address(tags, tags="tags"), remove("Customer", "street"), *others, confirm=True)
    client.force_login(root)
    pages = [client.get(f"/admin/dyn/{each}/erase/") for each in ("address/1", "customer/2")]
    assert [(page.status_code, "hidden copy" in page.text) for page in pages] == [(200, True), (200, False)]
    Records("Address").update(1, {"street": "2 High St"})
    Records("Address").delete(Records("Address").create({"customer": 2, "street": "9 High St"})["id"])
    Records("Note").create({"address": 1, "text": "Off High St"})
    Records("Visit").create({"customer": 2, "text": "Stays"})
    go_back(1)
    Records("Customer").delete(2)
    assert "from the trash" in findings_going_back(2)["REQUIRED_BUT_EMPTY"].message

    Records("Customer").erase(2)
    assert "High St" not in str([dump_tables(), list(Change.objects.values_list("before", "after"))])
    assert [each.record_id for each in FilledRecord.objects.all() if each.given or each.stored] == [2]
    go_back(2)
    assert (values("Address", "street"), values("Note", "text")) == (["3 Low Rd"], [])
    assert rows("Visit", "customer", "text") == [(None, "Stays")]


def test_a_move_invents_no_value_gives_no_number_twice_and_hides_no_edit_unasked(customers):
    number = {"name": "number", "type": "integer", "default_formula": "next_number()"}
    change({"action": "add_attribute", "entity": "Customer", "attribute": number | {"fill": "next_number()"}})
    Records("Customer").delete(Records("Customer").create({})["id"])
    Records("Customer").update(3, {"number": None})
    born_in = {"name": "born_in", "type": "string", "default": "Norway"}
    moved = address(number, born_in, where="true", number="number", born_in="born_in")
    change(moved, remove("Customer", "number"), confirm=True)
    assert rows("Address", "number", "born_in") == [(1, "Peru"), (None, None), (3, "New Zealand")]
    later = Records("Address").create({"customer": 2})
    assert later["number"] == 5

    Records("Address").delete(later["id"])
    up = add("Customer", "number", "integer", default_formula="next_number()", fill="first(addresses.number)")
    change(up, remove("Address", "number"), confirm=True)
    assert Records("Customer").create({})["number"] == 6
    go_back(3)
    Records("Address").update(1, {"number": 70})
    finding = findings_going_back(4)["FILL_DIFFERS"]
    assert (finding.severity, finding.samples) == ("confirm", ({"id": 2, "value": 70, "becomes": 1},))
