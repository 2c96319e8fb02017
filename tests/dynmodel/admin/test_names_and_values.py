import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from dynmodel.records import Records
from tests.support.forms import Form
from tests.support.model import change, publish_yaml, records, update, values

FIRM = """
enumerations: [{name: Status, values: [open, {name: paid, label: <b>Paid</b>}]}]
entities:
  - name: Person
    attributes:
      - {name: last_name, type: string, permissions: {view: [Managers]}}
      - {name: first_name, type: string}
      - {name: title, type: string}
      - {name: secret, type: boolean, required: true, default: false}
    permissions: {view: [Managers, {group: Clerks, where: not secret}]}
  - name: Invoice
    attributes:
      - {name: invoice_id, type: integer, unique: true}
      - {name: person, type: reference, to: Person}
      - {name: billing_address, type: string}
      - {name: billing_fax, type: string}
      - {name: billing_city, type: string}
      - {name: sent, type: datetime}
      - {name: call_at, type: time}
      - {name: follows, type: reference, to: Invoice}
      - {name: total, type: decimal, unit: <€>}
      - {name: status, type: enum, enumeration: Status}
    permissions: {change: [Clerks]}
"""
PEOPLE = [("Zola", "émile", False), ("Adams", "Zoe", False), ("Young", "Ada", True), ("Abel", "émile", False)]


@pytest.fixture
def clerk(root, client, make_user):
    publish_yaml(FIRM)
    Records("Person").create(
        [{"last_name": last, "first_name": first, "title": "Agent", "secret": secret} for last, first, secret in PEOPLE]
    )
    Records("Invoice").create([{"invoice_id": 97 + key, "person": key} for key in (1, 2, 3, 4)] + [{}])
    first = {"sent": "2026-03-01T00:00:00Z", "call_at": "12:00", "total": "1234.5", "status": "paid", "follows": 2}
    Records("Invoice").update(1, {**first, "billing_address": "1 High St", "billing_city": "<i>Rome</i>"})
    Records("Invoice").update(2, {"sent": "2026-03-01T12:00:00Z"})
    client.force_login(root)
    return make_user("clerk", groups=["Clerks"])


def cells(client, path):
    """The markup of each cell, by id and attribute."""
    rows = re.findall(r'<tr data-record="(\d+)"(.*?)</tr>', client.get(f"/admin/dyn/{path}").text, re.DOTALL)
    return {int(key): dict(re.findall(r'data-attribute="(\w+)"[^>]*>(.*?)</t[dh]>', row)) for key, row in rows}


def read(markup):
    return unescape(strip_tags(markup))


def by_person(client, sign=""):
    position = [
        getattr(each, "__name__", each) for each in client.get("/admin/dyn/invoice/").context["cl"].list_display
    ]
    return [read(row["person"]) for row in cells(client, f"invoice/?o={sign}{position.index('person')}").values()]


def offered(client, field, term=""):
    query = {"app_label": "dyn", "model_name": "invoice", "field_name": field, "term": term}
    return [each["text"] for each in client.get("/admin/autocomplete/", query).json()["results"]]


def test_screens_name_records_and_draw_values_as_a_person_would(clerk, client):
    rows = cells(client, "invoice/")
    assert {name: read(markup) for name, markup in rows[1].items()} == {
        "invoice_id": "Invoice 98",
        "person": "émile Zola",
        "sent": "March 1, 2026",
        "call_at": "12 p.m.",
        "follows": "Invoice 99",
        "total": "1,234.50 <€>",
        "status": "<b>Paid</b>",
    }
    assert (read(rows[2]["sent"]), read(rows[5]["invoice_id"])) == ("March 1, 2026, 12 p.m. UTC", "Invoice #5")
    assert 'href="/admin/dyn/person/1/change/"' in rows[1]["person"]
    assert "value-badge" in rows[1]["status"]

    names = ["Ada Young", "émile Abel", "émile Zola", "Zoe Adams"]
    assert (by_person(client), by_person(client, "-")) == ([*names, "-"], [*names[::-1], "-"])
    assert (offered(client, "person"), offered(client, "person", "Emile Zola")) == (names, ["émile Zola"])
    assert offered(client, "follows", "invoice 99") == offered(client, "follows", "99") == ["Invoice 99"]
    assert (offered(client, "follows", "Invoice #5"), offered(client, "follows", "Invoice 5")) == (["Invoice #5"], [])
    for path in ("1/change/", "1/history/", "1/delete/"):
        text = client.get(f"/admin/dyn/invoice/{path}").text
        assert "Invoice 98" in text
        assert not re.search("midnight|noon|<€>|<b>Paid|<i>Rome", text)

    with CaptureQueriesContext(connection) as few:
        cells(client, "invoice/")
    count = len(few)
    people = Records("Person").create([{"first_name": str(at)} for at in range(10)])
    Records("Invoice").create([{"person": each["id"], "follows": at % 5 + 1} for at, each in enumerate(people)])
    with CaptureQueriesContext(connection) as many:
        cells(client, "invoice/")
    assert len(many) == count

    Records("Person").update(1, {"first_name": "<i>", "title": "<u>"})
    person, invoice = cells(client, "person/")[1], cells(client, "invoice/")[1]
    assert list(map(read, (person["first_name"], person["title"], invoice["person"]))) == ["<i>", "<u>", "<i> Zola"]

    Records("Invoice").update(4, {"person": None})
    Records("Person").delete(4)
    assert "émile Abel" in client.get("/admin/dyn/person/4/history/").text


def test_nothing_hidden_shows_in_a_name_its_order_or_its_search(clerk, client):
    client.force_login(clerk)
    assert by_person(client) == ["émile", "émile", "Zoe", "Person 3", "-"]
    assert by_person(client, "-") == ["Zoe", "émile", "émile", "Person 3", "-"]
    assert "href" not in cells(client, "invoice/")[3]["person"]
    assert offered(client, "person", "Zola") == offered(client, "person", "Ada") == []
    for path in ("person/", "person/1/change/", "person/1/history/", "invoice/1/change/", "invoice/3/history/"):
        assert not re.search(r"\b(Zola|Adams|Young|Abel|Ada)\b", client.get(f"/admin/dyn/{path}").text)


def test_what_is_stored_or_matched_still_goes_by_the_display_attribute(clerk, client):
    assert (str(records("Person").get(pk=1)), str(records("Invoice").get(pk=1))) == ("Agent", "1 High St")
    assert client.get("/api/v1/data/Invoice/?search=99").json()["results"] == []
    form = Form(client, "dyn/invoice/5/change/")
    change(update("Invoice", "person", type="string"), confirm=True)
    assert values("Invoice", "person")[:2] == ["Agent", "Agent"]
    assert form.send(person=1).inputs["person"] == ["Agent"]
