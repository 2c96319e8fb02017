"""An import that updates records erases nothing by accident, and says beforehand what it will change."""

import io

import pytest
import xlsxwriter
from django.core.management import CommandError

from dynmodel.records import Records
from tests.dynmodel.transfer.files import upload, workbook
from tests.support.model import links, publish_yaml, records, values

MODEL = """
enumerations: [{name: Size, values: [small, {name: big, label: Très grand}]}]
entities:
  - name: Tag
    attributes: [{name: name, type: string}, {name: public, type: boolean}]
    permissions: {view: [{group: Sales, where: public}]}
  - name: Item
    attributes:
      - {name: code, type: string, unique: true, required: true}
      - {name: price, type: decimal, unit: EUR}
      - {name: size, type: enum, enumeration: Size}
      - {name: note, type: string}
      - {name: extra, type: json}
      - {name: main, type: reference, to: Tag}
      - {name: tags, type: many, to: Tag}
      - {name: cost, type: integer, permissions: {view: [Accounts]}}
    permissions: {view: [Sales], add: [Sales], change: [Sales]}
"""
STORED = {"price": "5.00", "size": "big", "note": "kept", "extra": [1], "main": 1, "tags": [1, 2], "cost": 777}
ADMIN = "/admin/dyn/item/import/"


@pytest.fixture
def items(database):
    publish_yaml(MODEL)
    tags = [Records("Tag").create({"name": name, "public": name == "red"})["id"] for name in ("red", "secret")]
    return Records("Item").create([{"code": code, **STORED, "main": tags[0], "tags": tags} for code in "ab"])


def send(api, content, name="items.csv", expect=200, **options):
    answer = api.client.post("/api/v1/data/Item/import/", {"file": upload(name, content), **options})
    assert answer.status_code == expect, answer.content
    return answer.json()


def start(client, content, name="items.csv"):
    page = client.post(ADMIN, {"file": upload(name, content)}, follow=True)
    form = page.context["form"]
    return page.redirect_chain[0][0], {name: form[name].value() or "" for name in form.fields}


def with_formula(header, formula, result):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["code", header])
        sheet.write(1, 0, "a")
        sheet.write_formula(1, 1, formula, value=result)
    return stream.getvalue()


ACCIDENTS = [
    *(("items.csv", f"code,price\na,{cell}\n", "price", cell) for cell in ("#N/A", "#REF!", "NaN", "n/a", "NULL", "-")),
    *(("items.csv", f"code,{name}\na,#N/A\n", name, "#N/A") for name in ("size", "note", "extra", "main", "tags")),
    ("items.csv", 'code,tags\na,"red, #REF!"\n', "tags", "red, #REF!"),
    ("items.csv", "code,note,price\nb,kept,5\na,kept\n", "price", ""),
    ("items.csv", "code,price\n#N/A,1\n", "code", "#N/A"),
    ("items.json", '[{"code": "a", "price": NaN}]', "price", "NaN"),
    ("items.xlsx", with_formula("price", "=1/0", "#DIV/0!"), "price", "#DIV/0!"),
    ("items.xlsx", with_formula("note", "=1+1", ""), "note", "=1+1"),
]


@pytest.mark.slow
def test_a_cell_that_is_no_value_does_not_take_the_place_of_one(api, items):
    for name, content, column, cell in ACCIDENTS:
        [bad] = send(api, content, name, 400, key="code")["bad_rows"]
        assert (bad["column"], bad["value"]) == (column, cell)
    assert list(Records("Item").query().results) == items


def test_an_empty_cell_empties_a_value_and_a_mark_is_harmless_where_none_is_stored(api, items):
    sheet = workbook(Items=[["code", "note", "tags", "price"], ["a", "n/a"], ["c", "new", None, "#N/A"]])
    answer = send(api, sheet, "items.xlsx", key="code")
    assert answer["emptied"] == {"price": 1, "tags": 1}
    before = {"note": "kept", "tags": items[0]["tags"], "price": "5.00"}
    after = {"note": "n/a", "tags": [], "price": None}
    assert answer["updates"] == [{"row": 2, "id": items[0]["id"], "before": before, "after": after}]
    assert send(api, "code,price\na,n/a\n", key="code")["unchanged"] == 1
    assert send(api, '[{"code": "b", "tags": [], "extra": null}]', "items.json", key="code")["updated"] == 1
    assert (values("Item", "extra"), links("Item", "tags")) == ([[1], None, None], [[], [], []])


def test_the_command_shows_old_beside_new_and_names_the_key(run_import, save, items):
    file = save("items.csv", "code,price,size\na,,small\nb,#N/A,big\n")
    with pytest.raises(CommandError, match=r"row 3.*would erase"):
        run_import(file, "--into", "Item", "--key", "code", "--yes")
    output = run_import(file, "--into", "Item", "--key", "code", "--skip-bad-rows")
    assert 'row 2, a, Size: "Très grand" becomes "Small"' in output
    assert "Empty cells remove 1 stored value: Price (1)." in output
    assert "add --key code" in run_import(file, "--into", "Item", "--skip-bad-rows")


def test_a_key_is_proposed_only_where_it_is_sure_to_mean_these_records(api, items):
    for content, key in (("id,code\n9,c\n", "code"), ("id,note\n9,c\n", "id"), ("id,note,crm\n9,c,1\n", None)):
        assert send(api, content, skip_bad_rows=True)["suggested_key"] == key


def test_the_preview_shows_only_what_its_user_may_see_and_a_refusal_says_so(items, api_for, make_user):
    sales = api_for(make_user("sales", groups=["Sales"])).client
    records("Item").update(main=items[0]["tags"][1])
    url, form = start(sales, "code,price,main,tags,cost\na,,red,,1\nb,#REF!,red,red,1\n")
    assert form["key"] == "code"
    page = sales.post(url, {**form, "load": ""})
    shown = [(each.label, each.before, each.after) for each in page.context["merged"].changes]
    assert shown == [("Price", "5.00 EUR", ""), ("Main", f"Tag {items[0]['tags'][1]}", "red"), ("Tags", "red", "")]
    assert ("2 values to empty" in page.text, "The import was refused" in page.text) == (True, True)
    assert ("secret" in page.text, "<td>777" in page.text) == (False, False)
    assert "choose “Update by Code”" in sales.post(url, {**form, "key": "", "preview": ""}).text


@pytest.mark.slow
def test_importing_one_sheet_keeps_the_others_and_no_sheet_goes_twice(api, items):
    sheets = workbook(One=[["code", "note"], ["c", "one"]], Two=[["code", "note"], ["d", "two"]])
    url, form = start(api.client, sheets, "items.xlsx")
    following = api.client.post(url, {**form, "load": ""}).url
    assert "imported already" in api.client.post(url, {**form, "load": ""}).text
    assert api.client.post(following, {**form, "load": ""}).url == "/admin/dyn/item/"
    assert values("Item", "code") == list("abcd")


def test_a_readable_export_comes_back_with_the_same_links_whatever_their_names(items, api_for, make_user):
    sales = api_for(make_user("sales", groups=["Sales"]))
    red, secret = items[0]["tags"]
    twin = Records("Tag").create({"name": "red", "public": True})["id"]
    mimic = Records("Tag").create({"name": f"red (#{red})", "public": True})["id"]
    Records("Item").create([{"code": str(key), "main": key, "tags": [key]} for key in (secret, twin, mimic)])
    exported = b"".join(sales.client.get("/api/v1/data/Item/export/?format=csv&readable=true").streaming_content)
    assert send(sales, exported, key="id")["unchanged"] == 5
    for cell in ("red", f"red (#{red})"):
        answer = send(sales, f"code,main\n{twin},{cell}\n", expect=400, key="code", columns='{"main": "main.name"}')
        assert "several records" in answer["message"]


def test_a_user_is_found_by_username(api, make_user):
    publish_yaml("entities: [{name: Item, attributes: [{name: owner, type: reference, to: auth.User}]}]")
    ada = make_user("ada", first_name="Ada", last_name="Lovelace")
    send(api, "owner\nada\nAda Lovelace (ada)\n")
    assert values("Item", "owner") == [ada.pk, ada.pk]


@pytest.mark.slow
def test_a_date_order_that_shows_late_and_links_to_later_rows_are_both_found(api):
    attributes = "{name: code, type: string}, {name: due, type: date}, {name: boss, type: reference, to: Item}"
    publish_yaml(f"entities: [{{name: Item, attributes: [{attributes}]}}]")
    Records("Item").create({"code": "top"})
    rows = [f"c{at},{2000 + at}-01-01,{'top' if at < 3 else 'd0' if at < 9 else ''}" for at in range(1100)]
    chain = ["d0,01/02/2031,d1", "d1,30/01/2031,d2", "d2,,d3", "d3,,top", "e,,nobody"]
    answer = send(api, "\n".join(["code,due,boss", *rows, *chain]), skip_bad_rows=True)
    assert (answer["added"], [each["value"] for each in answer["bad_rows"]]) == (1104, ["nobody"])
    boss = records("Item").get(code="c8").boss
    assert (str(boss.due), boss.boss.boss.boss.boss.code) == ("2031-02-01", "top")
