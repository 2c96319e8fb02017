from datetime import date

import pytest

from dynmodel.conf import get_settings
from tests.dynmodel.transfer.files import upload
from tests.support.model import publish_yaml, records, values

MODEL = """
enumerations: [{name: Tier, values: [basic, {name: gold, label: Gold member}]}]
entities:
  - name: Town
    attributes: [{name: name, type: string}]
    permissions: {view: [Sales]}
  - name: Member
    attributes:
      - {name: email, type: email, unique: true, required: true, label: E-mail address}
      - {name: tier, type: enum, enumeration: Tier, default: basic}
      - {name: town, type: reference, to: Town}
      - {name: joined, type: date, default_formula: "today()"}
      - {name: credit, type: integer, default: 5, permissions: {view: [Accounts]}}
    rules: [{name: placed, check: "tier = 'basic' or town is not null", message: Gold needs a town}]
    permissions: {view: [Readers], add: [Sales, Adders], change: [Sales]}
"""
LIST = "/admin/dyn/member/"


@pytest.fixture
def sales(make_user, api_for):
    publish_yaml(MODEL)
    records("Town").create(name="Oslo")
    records("Member").create(email="ann@example.com", credit=9)
    return api_for(make_user("sales", groups=["Sales"])).client


def start(client, content):
    """Uploads, and returns the next page's address and what its form would send."""
    page = client.post(f"{LIST}import/", {"file": upload("members.csv", content)}, follow=True)
    form = page.context["form"]
    return page.redirect_chain[0][0], {name: form[name].value() or "" for name in form.fields}


def test_rows_are_previewed_and_then_added_or_updated_by_a_key(sales):
    content = "E-mail address;Tier;town;x\nann@example.com;Gold member;Oslo;1\nbo@example.com;basic;;<b>\n"
    url, form = start(sales, content)
    assert [form[f"column_{at}"] for at in range(4)] == ["email.id", "tier.id", "town.name", ""]
    page = sales.post(url, {**form, "key": "email", "preview": ""}).text
    assert ("1 to add" in page, "1 to update" in page, "<b>" in page) == (True, True, False)
    assert values("Member", "tier") == ["basic"]
    assert sales.post(url, {**form, "key": "email", "load": ""}).url == LIST
    found = records("Member").filter(joined__isnull=False).order_by("id").values_list("tier", "town__name", "credit")
    assert list(found) == [("gold", "Oslo", 9), ("basic", None, 5)]
    assert list(get_settings().home.glob("imports/*")) == []


def test_an_import_that_would_overwrite_more_than_its_preview_showed_is_previewed_again(sales):
    url, form = start(sales, "email,town\nann@example.com,Oslo\nbo@example.com,Oslo\n")
    form["key"] = "email"
    shown = sales.post(url, {**form, "preview": ""}).context["previewed"]
    records("Member").create(email="bo@example.com")

    page = sales.post(url, {**form, "load": "", "previewed": shown})

    assert ("2 to update" in page.text, 'value="updated=2"' in page.text) == (True, True)
    assert values("Member", "town__name") == [None, None]
    sales.post(url, {**form, "load": "", "previewed": page.context["previewed"]})
    assert values("Member", "town__name") == ["Oslo", "Oslo"]


def test_bad_rows_are_listed_and_stop_the_import_unless_they_are_skipped(sales):
    rows = ["ann@example.com,basic,", "nobody,basic,", "b@example.com,gold,", "c@example.com,,Rome", "d@example.com,,"]
    url, form = start(sales, "\n".join(["email,tier,town", *rows]))
    form["key"] = ""
    cells = sales.post(url, {**form, "load": ""}).context["merged"].bad_rows.cells
    assert [(cell.row, cell.column) for cell in cells] == [(2, "email"), (3, "email"), (4, None), (5, "town")]
    assert records("Member").count() == 1
    sales.post(url, {**form, "load": "", "skip_bad_rows": "on"})
    assert values("Member", "email") == ["ann@example.com", "d@example.com"]


def test_the_date_order_is_asked_for_and_a_repeated_key_is_a_bad_row(sales):
    url, form = start(sales, "email,joined\nann@example.com,01/02/2024\nann@example.com,03/04/2024\n")
    form |= {"key": "email", "load": "", "skip_bad_rows": "on"}
    assert list(sales.post(url, form).context["form"].errors) == ["date_order"]
    sales.post(url, {**form, "date_order": "dmy"})
    assert values("Member", "joined") == [date(2024, 2, 1)]


def test_a_chosen_decimal_mark_overrides_the_assumed_one(sales, root, api_for):
    client = api_for(root).client
    url, form = start(client, 'email,credit\nbo@example.com,"2,000"\n')
    client.post(url, {**form, "decimal_mark": "comma", "load": ""})
    assert values("Member", "credit") == [9, 2]


def test_an_import_writes_only_what_the_user_could_write_in_a_form(sales, make_user, api_for):
    url, form = start(sales, "email,credit\nann@example.com,100\n")
    assert list(sales.post(url, {**form, "column_1": "credit.id", "load": ""}).context["form"].errors) == ["column_1"]
    assert api_for(make_user("reader", groups=["Readers"])).client.get(f"{LIST}import/").status_code == 403
    adder = api_for(make_user("adder", groups=["Readers", "Adders"])).client
    assert adder.get(url).status_code == 404
    url, form = start(adder, "email,joined,town\nann@example.com,2024-01-01,\nbo@example.com,,Oslo\n")
    cells = adder.post(url, {**form, "key": "email", "load": ""}).context["merged"].bad_rows.cells
    assert [cell.message for cell in cells] == [
        "None of your groups may change records of Member.",
        "Town has no record 'Oslo'.",
    ]


def test_an_unreadable_upload_is_explained_on_the_form(sales):
    assert "line 2" in sales.post(f"{LIST}import/", {"file": upload("a.csv", 'a\n"b\n')}).text


def test_the_list_exports_what_its_filters_and_the_user_allow(sales, make_user, api_for):
    records("Member").create(email="bo@example.com", tier="gold", joined=date(2024, 1, 2))
    assert f"{LIST}export/csv/?tier__exact=gold" in sales.get(f"{LIST}?tier__exact=gold").text
    content = sales.get(f"{LIST}export/csv/?tier__exact=gold&q=example&o=2").getvalue().decode("utf-8-sig")
    assert content.splitlines() == ["id,email,tier,town,joined", "2,bo@example.com,gold,,2024-01-02"]
    assert sales.get(f"{LIST}export/csv/?credit__gt=1").status_code == 400
    assert api_for(make_user("other")).client.get(f"{LIST}export/csv/").status_code == 403
