import io

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.db import connection

from dynmodel.errors import ConflictError, InvalidArgumentError, PermissionDeniedError
from dynmodel.host import writing
from dynmodel.records import Records, read_changes, undo_change_set
from tests.support.change_log import deleted
from tests.support.model import add, change, dump_tables, go_back, records, remove, rename, update, values
from tests.support.threads import race


def everything():
    return {name: Records(name).query().results for name in ("Rep", "Tag", "Customer", "Booking")}


@pytest.mark.parametrize("entity", ["Customer", "Rep", "Tag"])
def test_a_delete_comes_back_with_ids_children_links_references_and_files(customers, entity):
    customers.update(1, {"scan": ContentFile(b"signed", "contract.txt")})
    before = everything()
    change_set = deleted(entity)
    emptied = everything()
    undone = undo_change_set(change_set)
    assert everything() == before
    with customers.open_file(1, "scan") as content:
        assert content.read() == b"signed"
    assert Records(entity).history(1).results[0]["action"] == "restore"
    undo_change_set(undone["change_set"])
    assert everything() == emptied


def test_a_preview_tells_all_and_stores_nothing(customers, api):
    change_set = api("DELETE", "data/Customer/1/", expect=204)["Change-Set"]
    tables, count = dump_tables(), read_changes().count
    preview = api.json("POST", f"change-sets/{change_set}/undo/", {"dry_run": True})
    assert sorted(map(tuple, map(dict.values, preview["counts"]))) == [
        ("Booking", "restore", 2),
        ("Customer", "restore", 1),
    ]
    assert (preview["change_set"], preview["changes"][0]["after"]["name"]) == (None, "Ann")
    assert (dump_tables(), read_changes().count) == (tables, count)
    response = api("POST", f"change-sets/{change_set}/undo/", expect=200)
    assert response["Change-Set"] == response.json()["change_set"]
    assert "undone already" in api.json("POST", f"change-sets/{change_set}/undo/", expect=409)["message"]


def test_two_undos_at_once_act_once(customers):
    change_set = deleted("Customer")
    results = race(*[lambda: undo_change_set(change_set)] * 2)
    assert sorted(type(each).__name__ for each in results) == ["UndoConflictError", "dict"]
    assert values("Booking", "days") == [3, 5]


def test_a_later_edit_is_never_overwritten(customers, api):
    customers.update(1, {"rate": 150, "code": "8", "tags": [2, 3]})
    first = customers.change_set
    customers.update(1, {"rate": 200, "name": "Anne", "tags": [3]})
    refusal = api.json("POST", f"change-sets/{first}/undo/", {}, 409)
    assert (refusal["code"], refusal["conflicts"]) == ("CONFLICT", ["Anne: Rate has been changed since."])
    assert customers.get(1)["code"] == "8"
    assert api.json("POST", f"change-sets/{first}/undo/", {"keep_later_edits": True})["notes"] == refusal["conflicts"]
    assert [customers.get(1)[name] for name in ("name", "rate", "code", "tags")] == ["Anne", "200.00", "007", [1]]


def test_an_edit_by_plain_sql_is_not_overwritten_either(customers):
    customers.update(1, {"code": "8"})
    with connection.cursor() as cursor:
        cursor.execute("UPDATE dyn_customer SET code = '9'")
    with pytest.raises(ConflictError, match="Code has been changed"):
        customers.undo(customers.change_set)


def test_a_new_record_goes_only_while_it_is_as_it_was_made(customers):
    key = customers.create({"name": "Bo"})["id"]
    created, bookings = customers.change_set, Records("Booking")
    customers.update(key, {"code": "1"})
    with pytest.raises(ConflictError, match="Bo: It has been changed since"):
        undo_change_set(created)
    customers.undo(customers.change_set)
    bookings.create({"customer": key})
    with pytest.raises(ConflictError, match="Bo: Bookings link to it by now"):
        undo_change_set(created, keep_later_edits=True)
    bookings.undo(bookings.change_set)
    undo_change_set(created)
    assert values("Customer", "name") == ["Ann"]


def test_steps_on_one_record_and_a_swap_of_unique_values_go_back_in_order(customers):
    customers.create({"name": "Bo", "email": "bo@example.com"})
    before = everything()
    with writing():
        customers.update(1, {"email": None})
        customers.update(2, {"email": "ann@example.com"})
        customers.update(1, {"email": "bo@example.com"})
        key = customers.create({"name": "Cy"})["id"]
        customers.update(key, {"code": "1"})
        Records("Booking").update(1, {"customer": key})
    customers.undo(customers.change_set)
    assert everything() == before


def test_a_link_to_something_deleted_since_is_said_and_can_be_kept_by_restoring_that_first(customers):
    booking, customer, rep = deleted("Booking"), deleted("Customer"), deleted("Rep")
    with pytest.raises(ConflictError, match="Customer: What it linked to has been deleted"):
        undo_change_set(booking, keep_later_edits=True)
    with pytest.raises(ConflictError, match="Ann: Rep: What it linked to"):
        undo_change_set(customer)
    assert undo_change_set(customer, keep_later_edits=True, dry_run=True)["changes"][-1]["after"] == {"rep": None}
    for change_set in (rep, customer, booking):
        undo_change_set(change_set)
    assert (values("Customer", "rep"), values("Booking", "days")) == ([1], [3, 5])


def test_what_comes_back_must_pass_the_rules_of_today(customers):
    change_set = deleted("Customer")
    twin = customers.create({"name": "Twin", "email": "ann@example.com"})["id"]
    with pytest.raises(ConflictError, match=r"Ann: Email: .* already exists"):
        undo_change_set(change_set)
    customers.delete(twin)
    change(update("Customer", "rate", max=50))
    with pytest.raises(ConflictError, match="Ann: Rate: Must be at most 50"):
        undo_change_set(change_set)
    go_back(1)
    change({"action": "set_rule", "entity": "Booking", "rule": "short", "check": "days < 4", "message": "Too long"})
    with pytest.raises(InvalidArgumentError, match="Booking 2: Too long"):
        undo_change_set(change_set)
    assert not records("Customer").exists()


def test_an_undo_needs_the_rights_of_the_reverse_write(customers, make_user):
    sales, reader = make_user("sales", groups=["Sales"]), make_user("reader", groups=["Readers"])
    customers.update(1, {"code": "8"})
    with pytest.raises(PermissionDeniedError, match="may change records of Customer"):
        undo_change_set(customers.change_set, reader)
    undo_change_set(customers.change_set, sales)
    customers.update(1, {"code": "9", "credit": 1})
    with pytest.raises(PermissionDeniedError, match="a value that none of your groups"):
        undo_change_set(customers.change_set, sales)
    change_set = deleted("Customer")
    with pytest.raises(
        PermissionDeniedError, match=r"^This also changed records that none of your groups may change\.$"
    ):
        undo_change_set(change_set, sales)
    undo_change_set(change_set, make_user("both", groups=["Sales", "Accounts"]))


def test_an_undo_follows_renames_and_conversions(customers):
    customers.update(1, {"code": "12"})
    change(rename("Customer", "code", "number"), update("Customer", "number", type="integer"), confirm=True)
    assert customers.undo(customers.change_set)["notes"] == ["Ann: “007” is cut or rounded to fit Number."]
    assert values("Customer", "number") == [7]
    go_back(1)
    customers.update(1, {"code": "abc"})
    customers.update(1, {"code": "5"})
    change(update("Customer", "code", type="integer"))
    with pytest.raises(ConflictError, match="“abc” does not fit Code any more"):
        customers.undo(customers.change_set)


def test_a_record_from_the_trash_gets_what_publishes_gave_the_others(customers):
    change(remove("Customer", "code"), confirm=True)
    change_set = deleted("Customer")
    change(
        add("Customer", "town", "string", required=True, default="Oslo"),
        add("Customer", "short", "string", fill="upper(name)"),
        update("Customer", "rate", type="integer"),
    )
    undo_change_set(change_set)
    assert [customers.get(1)[name] for name in ("town", "short", "rate")] == ["Oslo", "ANN", 100]
    go_back(1)
    assert customers.get(1)["code"] == "007"


def test_a_bulk_load_is_one_entry_and_one_undo(database, tmp_path):
    (tmp_path / "towns.csv").write_text("name,people\n" + "".join(f"Town {n},{n}\n" for n in range(1000)))
    call_command("dynmodel_import", str(tmp_path / "towns.csv"), "--yes", stdout=io.StringIO(), skip_checks=True)
    [load], towns = read_changes().results, Records("Towns")
    assert (load["action"], load["id"], load["source"], load["after"]) == ("load", None, "import", {})
    towns.update(950, {"people": 0})
    assert [each["action"] for each in towns.history(950).results] == ["update", "load"]
    with pytest.raises(ConflictError, match="Town 949: It has been changed since"):
        undo_change_set(load["change_set"])
    towns.undo(towns.change_set)
    undone = undo_change_set(load["change_set"])
    assert (undone["counts"], towns.query().count) == ([{"entity": "Towns", "action": "delete", "records": 1000}], 0)
