import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from dynmodel.admin import inlines
from dynmodel.admin.related import screens
from dynmodel.records import Records, referrers
from tests.support.forms import Form
from tests.support.model import links, publish_yaml, values

MODEL = """
entities:
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: secret, type: boolean, required: true, default: false}
      - {name: parent, type: reference, to: Customer}
    locked: name = 'Closed'
    permissions: {view: [{group: Clerks, where: not secret}]}
  - name: Invoice
    attributes:
      - {name: title, type: string}
      - {name: customer, type: reference, to: Customer}
      - {name: payer, type: reference, to: Customer, reverse: paid, permissions: {view: [Managers]}}
      - {name: total, type: decimal, unit: EUR}
      - {name: cost, type: decimal, permissions: {view: [Managers]}}
    views: {list: {ordering: [total]}}
    permissions: {view: [{group: Clerks, where: total < 4}], add: [Clerks]}
  - name: Campaign
    attributes: [{name: name, type: string}, {name: customers, type: many, to: Customer}]
    permissions: {view: [{group: Clerks, where: name != 'Hidden'}]}
  - name: Phone
    attributes: [{name: number, type: string}, {name: customer, type: reference, to: Customer, inline: true}]
  - name: Account
    attributes: [{name: customer, type: reference, to: Customer, unique: true}]
"""


class Shown:
    """One related list, from its markup."""

    def __init__(self, markup):
        self.markup, self.text = markup, " ".join(unescape(strip_tags(markup)).split())
        self.rows = [unescape(strip_tags(each)) for each in re.findall(r'<th scope="row">(.*?)</th>', markup)]

    def address(self, start):
        found = re.search(f'{start}="(.*?)"', self.markup)
        return found and unescape(found[1])

    url = property(lambda self: self.address("data-url"))
    add = property(lambda self: self.address('"addlink" href'))
    whole = property(lambda self: self.address('"viewlink" href'))


def lists(client, key=1, query=""):
    page = client.get(f"/admin/dyn/customer/{key}/change/{query}").text
    sections = re.findall(r'<section class="module related-list".*?</section>', page, re.DOTALL)
    return {re.search(r">([^<]*)</h2>", each)[1]: Shown(each) for each in sections}


def turn(client, shown, page):
    return Shown(client.get(shown.url, {"page": page}).json()["html"])


def totals(client, shown):
    answer = client.get(f"{shown.url}totals/").json()
    return answer["count"], {each["attribute"]: each["text"] for each in answer["sums"]}


@pytest.fixture(autouse=True)
def firm(root, client):
    publish_yaml(MODEL)
    Records("Customer").create([{"name": "Ada"}, {"name": "<b>Bo</b>", "parent": 1}, {"secret": True, "parent": 1}])
    Records("Invoice").create([{"title": f"I{n}", "customer": 1, "total": n, "cost": 1} for n in range(1, 13)])
    Records("Invoice").create({"title": "Other", "customer": 3, "payer": 1, "total": 1})
    Records("Campaign").create([{"name": name, "customers": [1, 2, 3]} for name in ("Spring", "Hidden")])
    Records("Phone").create([{"number": number, "customer": 1} for number in "12"])
    Records("Account").create({"customer": 1})
    client.force_login(root)


@pytest.mark.slow
def test_a_page_lists_what_refers_to_its_record(client, monkeypatch):
    shown = lists(client)
    assert {title: each.rows for title, each in shown.items()} == {
        "Customers (parent)": ["3", "2"],
        "Invoices": [str(n) for n in range(1, 11)],
        "Invoices (payer)": ["13"],
        "Campaigns": ["2", "1"],
        "Accounts": ["Account 1"],
    }
    invoices = shown["Invoices"]
    assert "&lt;b&gt;Bo" in shown["Customers (parent)"].markup
    assert "1\N{EN DASH}10 of 12 invoices" in invoices.text
    assert "Ada" not in invoices.text
    assert [turn(client, invoices, page).rows[0] for page in (2, 99, 0, "x", 10**18)] == ["11", "11", "1", "1", "11"]
    assert totals(client, invoices) == ("12 invoices", {"total": "78.00 EUR", "cost": "12.00"})
    assert [client.get(each.whole).context["cl"].result_count for each in shown.values()] == [2, 12, 1, 2, 1]
    assert (shown["Accounts"].add, "None yet" in lists(client, 2)["Accounts"].text) == (None, True)
    assert lists(client, query="?_popup=1") == {}

    with CaptureQueriesContext(connection) as few:
        lists(client)
    queries = len(few)
    Records("Invoice").create([{"customer": 2 + n % 2, "payer": 1} for n in range(12)])
    Records("Campaign").create([{"customers": [1, 2]}] * 12)
    monkeypatch.setattr(referrers, "MAX_SORTED", 11)
    with CaptureQueriesContext(connection) as many:
        shown = lists(client)
    assert len(many) == queries
    assert re.search("10 of more than .* invoices, newest first", shown["Invoices"].text)
    assert turn(client, shown["Invoices"], 2).rows == turn(client, shown["Campaigns"], 2).rows[2:] == ["2", "1"]
    assert totals(client, shown["Campaigns"]) == ("14 campaigns", {})

    monkeypatch.setattr(inlines, "MAX_INLINE_RECORDS", 1)
    monkeypatch.setattr(screens, "MAX_DRAWN_LISTS", 1)
    phones = lists(client)["Phones"]
    assert ("data-waiting" in phones.markup, turn(client, phones, 1).rows) == (True, ["2", "1"])
    assert turn(client, phones, 1).add
    Records("Customer").update(1, {"name": "Closed"})
    assert turn(client, phones, 1).add is None


def test_nothing_hidden_is_listed_counted_or_added_up(client, make_user):
    everything, of_secret = lists(client), lists(client, 3)
    client.force_login(make_user("clerk", groups=["Clerks"]))
    shown = lists(client)
    assert {title: (each.rows, totals(client, each), bool(each.add)) for title, each in shown.items()} == {
        "Customers (parent)": (["2"], ("1 customer", {}), False),
        "Invoices": (["1", "2", "3"], ("3 invoices", {"total": "6.00 EUR"}), True),
        "Campaigns": (["1"], ("1 campaign", {}), False),
    }
    assert ("3 invoices" in shown["Invoices"].text, "1 campaign" in shown["Campaigns"].text) == (True, True)
    assert not re.search("Cost|Payer", shown["Invoices"].text)
    for hidden in (everything["Invoices (payer)"], everything["Accounts"], of_secret["Invoices"]):
        assert [client.get(hidden.url + rest).status_code for rest in ("", "totals/")] == [404, 404]
    form = Form(client, "dyn/invoice/add/?customer=3&_back=customer").send(customer="1", total="1")
    assert form.response.url == "/admin/dyn/invoice/"
    client.force_login(make_user("stranger"))
    assert client.get(shown["Invoices"].url).status_code == 403


def test_add_is_filled_in_and_comes_back(client):
    shown, back = lists(client, 2), "/admin/dyn/customer/2/change/"
    form = Form(client, shown["Invoices"].add.removeprefix("/admin/"))
    refused = form.send(total="many")
    assert (refused.saved, refused.send(total="5").response.url) == (False, back)
    assert Form(client, form.path).send(_addanother="1").response.url == shown["Invoices"].add
    assert Form(client, form.path).send(_continue="1").response.url.startswith("/admin/dyn/invoice/16/change/")
    assert values("Invoice", "customer")[-3:] == [2, 2, 2]
    assert Form(client, shown["Campaigns"].add.removeprefix("/admin/")).send(name="New").response.url == back
    assert links("Campaign", "customers")[-1] == [2]
    for query in ("_back=title&title=1", "_back=customer&customer=x", "_back=//example.com"):
        assert Form(client, f"dyn/invoice/add/?{query}").send(customer="1").response.url == "/admin/dyn/invoice/"
