from datetime import date
from decimal import Decimal

import pytest
from django.core.management import CommandError

from dynmodel.models import Version
from dynmodel.schema import validate
from dynmodel.storage.state import current_state
from dynmodel.transfer import limits
from tests.dynmodel.transfer.files import workbook
from tests.support.model import entity_tables, records, values


def entity(name):
    return current_state().entity_class(name).entity


def test_files_become_linked_entities_only_with_yes(run_import, save):
    states = ["new", "In progress", "new", "New", "in progress."] * 3
    lines = [f"{at},C{at % 2 + 1},{state},9.5" for at, state in enumerate(states)]
    files = [
        save("order_details.csv", "\n".join(["id,Customer ID,status,Unit price", *lines])),
        save("customers.json", '[{"code": "C2", "name": "Bo", "parent": "C1"}, {"code": "C1", "name": "Ann"}]'),
    ]
    assert "customer: reference to Customers, from 'Customer ID'" in run_import(*files)
    assert entity_tables() == []
    assert "Loaded 15 records into OrderDetails." in run_import(*files, "--yes")
    assert [(each.name, each.label, each.type, each.unique) for each in entity("OrderDetails").attributes] == [
        ("source_id", "id", "integer", True),
        ("customer", "Customer ID", "reference", False),
        ("status", "status", "enum", False),
        ("unit_price", "Unit price", "decimal", False),
    ]
    assert values("OrderDetails", "customer__name")[:2] == ["Ann", "Bo"]
    assert "'New' is read as 'new'" in run_import(*files)
    assert set(values("OrderDetails", "status")) == {"new", "in_progress"}
    assert values("Customers", "parent__name") == ["Ann", None]
    assert records("OrderDetails").create(unit_price=Decimal(1)).pk == 16


def test_a_column_with_a_value_that_its_target_lacks_stays_plain(run_import, save):
    files = save("orders.csv", "customer_id\n1\n3\n"), save("customers.csv", "id\n1\n2\n")
    output = run_import(*files)
    assert "customer_id: integer" in output
    assert "lacks 1 value" in output


def test_a_header_that_only_ends_like_a_file_is_no_reference_but_whole_numbers_with_a_point_are(run_import, save):
    files = save("lines.csv", "sort_order,orders,first_order_id\n1,1,2.0\n2,2,\n"), save("orders.csv", "id\n2\n1\n")
    run_import(*files, "--yes")
    assert [each.type for each in entity("Lines").attributes] == ["integer", "integer", "reference"]
    assert values("Lines", "first_order__source_id") == [2, None]


def test_each_sheet_is_an_entity_and_a_lone_one_takes_the_files_name(run_import, save):
    rows = [["name"], ["Ann"]]
    two, one = workbook(**{"staff list": rows, "2024": rows}), workbook(Sheet1=rows)
    run_import(save("a.xlsx", two), save("price-list.xlsx", one), save("Price List.csv", "a\n1"), "--yes")
    assert list(current_state().classes) == ["StaffList", "Table2024", "PriceList", "PriceList2"]


def test_any_header_gets_a_name_of_its_own_and_stays_the_label(run_import, save):
    headers = ["Имя", "名前", "name", "name", "", "x" * 300, "a.b", "class", "save", "ID", "source id", "2024", "%"]
    run_import(save("odd.csv", f"{','.join(headers)}\n{','.join(f'v{at}' for at in range(len(headers)))}"), "--yes")
    fields = current_state().entity_class("Odd").fields.values()
    assert validate(current_state().document) == []
    assert [each.attribute.label or "" for each in fields] == headers
    assert [getattr(records("Odd").get(), each.name) for each in fields] == [f"v{at}" for at in range(len(headers))]


def test_dates_that_fit_both_orders_are_refused_until_the_order_is_named(run_import, save):
    path = save("events.csv", "day\n01/02/2024\n")
    with pytest.raises(CommandError, match=r"'01/02/2024' under 'day'.*--date-order dmy or mdy") as refusal:
        run_import(path, "--yes")
    assert (refusal.value.returncode, entity_tables()) == (1, [])
    run_import(path, "--yes", "--date-order", "dmy")
    assert values("Events", "day") == [date(2024, 2, 1)]


def test_a_bad_row_undoes_the_publish_unless_it_is_to_be_skipped(run_import, save):
    path = save("notes.csv", "title,stars\nfine,1\n\nnu\0ll,2\nlast,3\n")
    with pytest.raises(CommandError, match=r"notes.csv, row 4, column 'title'.*U\+0000"):
        run_import(path, "--yes")
    assert (entity_tables(), Version.objects.count()) == ([], 0)
    assert "Skipped 1 row" in run_import(path, "--yes", "--skip-bad-rows")
    assert values("Notes", "title") == ["fine", "last"]


def test_characters_that_cannot_be_stored_do_not_break_a_header(run_import, save):
    run_import(save("a.json", '[{"x\\u0000\\ud800": 1}]'), "--yes")
    assert (entity("A").attributes[0].label, values("A", "x")) == ("x?", [1])


def test_a_missing_or_oversized_file_is_refused(run_import, save, monkeypatch):
    with pytest.raises(CommandError, match="not a file that can be read"):
        run_import("absent.csv")
    monkeypatch.setattr(limits, "MAX_IMPORT_BYTES", 5)
    with pytest.raises(CommandError, match="at most"):
        run_import(save("a.csv", "a\n1\n2\n"))


def test_more_rows_go_into_an_imported_entity_by_its_own_keys(run_import, save):
    towns = save("towns.csv", "id,name\n20,Rome\n1,Oslo\n")
    run_import(towns, save("people.csv", "id,name,town_id,boss\n7,Ann,1,\n8,Bo,1,7\n"), "--yes")
    more = save("more.csv", "id,name,town_id,boss\n8,Bob,20,7\n9,Cy,1,10\n10,Di,1,11\n11,Ed,1,7\n")
    assert "3 added, 1 updated" in run_import(more, "--into", "People", "--key", "source_id")
    assert values("People", "name") == ["Ann", "Bo"]
    run_import(more, "--into", "People", "--key", "source_id", "--yes")
    assert set(records("People").values_list("name", "town__name", "boss__name")) == {
        ("Ann", "Oslo", None),
        ("Bob", "Rome", "Ann"),
        ("Cy", "Oslo", "Di"),
        ("Di", "Oslo", "Ed"),
        ("Ed", "Oslo", "Ann"),
    }
