"""`where`, `expand`, `fields` and summaries, as an outside program uses them."""

import io
import json
from urllib.parse import urlencode

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dynmodel.errors import InvalidArgumentError
from dynmodel.records import Records
from dynmodel.records.querying import selection, summaries
from dynmodel.schema.formulas.functions import OPERATIONS
from tests.dynmodel.every_type import EVERY_TYPE, RECORD
from tests.support.model import publish_yaml

MODEL = """
enumerations: [{name: Status, values: [paid, new]}]
entities:
  - name: Region
    attributes: [{name: name, type: string}]
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: region, type: reference, to: Region}
      - {name: owner, type: reference, to: auth.User}
      - {name: rating, type: integer, permissions: {view: [Accounts]}}
      - {name: twice, type: integer, formula: rating * 2}
      - {name: turnover, type: decimal, formula: max(orders.total), permissions: {view: [Sales]}}
    permissions: {view: [{group: Sales, where: "owner = user()"}]}
  - name: Order
    attributes:
      - {name: customer, type: reference, to: Customer}
      - {name: copies, type: many, to: Customer, reverse: copied}
      - {name: total, type: decimal}
      - {name: status, type: enum, enumeration: Status}
      - {name: weight, type: float}
    permissions: {view: [{group: Sales, where: "total < 1000"}]}
  - name: Complaint
    attributes: [{name: customer, type: reference, to: Customer}]
  - name: Setting
    attributes:
      - {name: where, type: string}
      - {name: value, type: integer}
      - {name: fields, type: string}
"""


@pytest.fixture
def seller(make_user):
    publish_yaml(MODEL)
    user = make_user("seller", groups=["Sales"])
    Records("Region").create({"name": "North"})
    Records("Customer").create(
        [
            {"name": "Zebra", "region": 1, "owner": user.pk, "rating": 3},
            {"name": "Österreich", "owner": user.pk},
            {"name": "apple", "region": 1},
        ]
    )
    Records("Order").create(
        [
            {"customer": 1, "total": "0.10", "status": "paid", "copies": [2, 3], "weight": 0.1},
            {"customer": 1, "total": "0.20", "status": "new", "weight": 0.2},
            {"customer": 2, "total": "9.70", "status": "paid"},
            {"customer": 3, "total": "100", "status": "paid"},
            {"customer": 1, "total": "9999999999999.99"},
            {},
        ]
    )
    return user


class Asking:
    def __init__(self, api):
        self.api = api

    def __call__(self, path, expect=200, **query):
        return self.api.json("GET", f"data/{path}/?{urlencode(query, doseq=True)}", expect=expect)

    def ids(self, entity, where, **query):
        return [each["id"] for each in self(entity, where=where, **query)["results"]]

    def groups(self, entity, **query):
        return [each["by"] + each["values"] for each in self(f"{entity}/summary", **query)["results"]]

    def refusal(self, path, expect=400, **query):
        return self(path, expect, **query)["message"]


def test_where_selects_for_lists_and_exports_and_a_bad_one_is_shown_its_place(seller, api):
    ask = Asking(api)
    assert ask.ids("Order", "customer.region.name = 'North' and total < 1 or status is null") == [1, 2, 5, 6]
    assert ask.ids("Order", "total + 0.1 = 0.3 or weight + 0.2 = 0.3") == [1, 2]
    assert ask.ids("Order", "customer in (2, 3) or 5 < id", status="paid", ordering="-total") == [4, 3]
    assert ask.ids("Order", "id < 1.5 or id > 99999999999999999999") == [1]
    assert ask.ids("Customer", "count(orders where status = 'paid') = count(orders)") == [2, 3]
    assert ask.ids("Order", " ") == [1, 2, 3, 4, 5, 6]
    assert ask.ids("Order", "id = 1 or (id = 2 and (" * 28 + "true" + "))" * 28) == [1, 2]

    exported = api("GET", "data/Order/export/?format=json&where=total>50", expect=200).streaming_content
    assert [each["id"] for each in json.loads(b"".join(exported))] == [4, 5]
    call_command("dynmodel_export", "Order", "--format=json", "--where=total > 50", stdout=(output := io.StringIO()))
    assert [each["id"] for each in json.loads(output.getvalue())] == [4, 5]
    with pytest.raises(CommandError, match="Did you mean 'total'"):
        call_command("dynmodel_export", "Order", "--where=totl > 50")

    for where, words in {
        "total > 1 and customer.nme = 'x'": "Did you mean 'name'? See position 24: 'nme = 'x''.",
        "total > 1 and status = 'payed'": "Did you mean 'paid'? See position 22",
        "total > > 1": "'>' at position 9 is out of place",
        "total > 1 and lenght('x') = 1": "See position 15",
        "total": "must be true or false",
        "old(total) = 1": "`old` has no meaning here",
        "not " * 70 + "true": "64 levels deep",
        "1" * 2001: "2,000 characters",
        "replace(customer.name, 'a', customer.name) = ''": "must be a text in quotes",
        "replace(" * 7 + "'a'" + ", 'a', 'aa')" * 7 + " = ''": "100 times as long",
    }.items():
        for path in ("Order", "Order/summary", "Order/export"):
            assert words in ask(path, 400, where=where)["fields"]["where"][0]
    with pytest.raises(InvalidArgumentError, match="position 19"):
        Records("Order").query(where="customer.name = 'a\0'")
    assert "Did you mean 'where'" in ask.refusal("Order", wher="true")

    Records("Setting").create([{"where": "here", "value": 1, "fields": "a"}, {"where": "there", "value": 2}])
    assert ask.ids("Setting", "there") == [2]
    assert ask("Setting", fields="a", _fields="value", _where="value < 5")["results"] == [{"id": 1, "value": 1}]
    assert "The parameter is `_fields`" in ask.refusal("Setting", fields=["where", "value"])
    assert ask("Setting", _fields=["value", "fields"], size=1)["results"] == [{"id": 1, "value": 1, "fields": "a"}]
    assert ask("Setting/1", fields="junk") == ask("Setting/1", fields="value") == ask("Setting/1")
    assert ask("Setting/1", fields="junk", _fields="value") == {"id": 1, "value": 1}
    assert ask.groups("Setting", _value="sum(value)") == [[3]]
    assert ask.groups("Setting", value=2) == [[1]]
    assert "The parameter is `_value`" in ask.refusal("Setting/summary", value="sum(value)")
    assert Records("Setting").summarise(value="sum(value)", where="value > 1").results == ({"by": [], "values": [2]},)
    assert "Give it once" in ask.refusal("Order", where="true", _where="true")


def test_expand_and_fields_shape_an_answer_in_a_fixed_number_of_queries(seller, api, monkeypatch):
    ask = Asking(api)
    customer = ask("Customer/1")
    assert ask("Order", expand="customer")["results"][0] == ask("Order/1") | {"customer": customer}
    assert ask("Order/1", expand="customer.region", fields="total") == {
        "id": 1,
        "customer": customer | {"region": {"id": 1, "name": "North"}},
        "total": "0.10",
    }
    shaped = ask("Order", fields=["copies.name", "customer.region.name"])["results"]
    assert (shaped[0], shaped[5]) == (
        {
            "id": 1,
            "customer": {"id": 1, "region": {"id": 1, "name": "North"}},
            "copies": [{"id": 2, "name": "Österreich"}, {"id": 3, "name": "apple"}],
        },
        {"id": 6, "customer": None, "copies": []},
    )

    def queries(size):
        with CaptureQueriesContext(connection) as made:
            Records("Order", seller).query(expand="customer,copies", where="count(copies) < 9", size=size)
        return len(made)

    assert queries(1) == queries(4)

    def etag():
        return api("GET", "data/Order/1/?fields=customer.name")["ETag"]

    before = etag()
    Records("Customer").update(1, {"name": "Renamed"})
    assert etag() != before
    assert Records("Order").update(1, {"total": 1}, if_match=before)["total"] == "1.00"

    assert "Did you mean 'customer'" in ask.refusal("Order", expand="custmer")
    assert "is no link" in ask.refusal("Order/1", expand="total")
    assert "no entity" in ask.refusal("Customer", expand="owner")
    assert "Did you mean 'total'" in ask.refusal("Order", fields="totl")
    assert "5 links at most" in ask.refusal("Order", expand="a.b.c.d.e.f")
    monkeypatch.setattr(selection, "MAX_EXPANDED_RECORDS", 8)
    assert "Ask for a smaller page" in ask.refusal("Order", expand="customer.region")
    monkeypatch.setattr(selection, "MAX_EXPANDED_LINKS", 1)
    assert "1 links at most" in ask.refusal("Order", expand="customer,copies")


def test_a_summary_is_exact_ordered_and_bounded(seller, api, monkeypatch):
    ask = Asking(api)
    values = ["count()", "sum(total)", "avg(total)", "sum(weight)", "round(sum(total) / count(), 1)"]
    assert ask.groups("Order", value=values, total__lt=1) == [[2, "0.30", "0.15", 0.3, "0.2"]]
    assert ask.groups("Order", value=values, where="false") == [[0, "0.00", None, 0.0, None]]
    assert ask.groups("Order", value="sum(total * 1000 + 0.001)") == [["10000000000109990.005"]]
    assert ask.groups("Order", by="status", search="nothing") == []
    assert ask.groups("Order", search="nothing") == [[0]]
    assert ask.groups("Order", by="customer.name") == [["apple", 1], ["Österreich", 1], ["Zebra", 3], [None, 1]]
    assert ask.groups("Order", by="status", value="max(total)", ordering="-0") == [
        [None, "9999999999999.99"],
        ["paid", "100.00"],
        ["new", "0.20"],
    ]
    assert ask.groups("Order", by=["status", "total > 5"], ordering="-by1", size=2) == [
        ["paid", True, 2],
        [None, True, 1],
    ]
    assert ask.groups("Order", by="if(id < 3, 1.5, 1.50)") == [["1.50", 6]]
    values = ["count(copied)", "sum(orders.total where status = 'paid')", "avg(count(orders))", "count_distinct(owner)"]
    assert ask.groups("Customer", by="region", value=values) == [[1, 1, "100.10", "2", 1], [None, 1, "9.70", "1", 1]]
    assert ask("Order/summary", by="id", page=2, size=4) | {"results": 0} == {
        "count": 6,
        "page": 2,
        "size": 4,
        "results": 0,
    }
    with CaptureQueriesContext(connection) as made:
        Records("Order").summarise(by=["customer.region.name", "status"], value=["count(copies)", "avg(total)"])
    assert len([each for each in made if "dyn_" in each["sql"]]) == 1

    assert "such as sum(total), or group by it" in ask.refusal("Order/summary", value="total")
    assert "In 'sum(status)': `sum` does not work" in ask.refusal("Order/summary", value=["count()", "sum(status)"])
    assert "copies is a list" in ask.refusal("Order/summary", by="copies")
    assert "one of 0, by0" in ask.refusal("Order/summary", by="status", ordering="-1")
    assert "5 of these at most" in ask.refusal("Order/summary", by=["id"] * 6)
    assert "Group by a path" in ask.refusal("Order/summary", expand="customer")
    with pytest.raises(InvalidArgumentError, match="Expected a text"):
        Records("Order").summarise(by=[1])
    monkeypatch.setattr(summaries, "MAX_GROUPS", 5)
    assert "5 groups at most" in ask.refusal("Order/summary", by="id")


def test_nothing_hidden_can_be_named_reached_or_suggested(seller, api_for, monkeypatch):
    ask = Asking(api_for(seller))
    assert ask.ids("Order", "customer.owner = user() and in_group('Sales') and not in_group('Accounts')") == [1, 2, 3]
    assert ask.ids("Order", "customer.name = 'apple' or count(copies) = 2 or customer.id = 3") == []
    assert ask.ids("Order", "customer = 3 and customer.turnover is null") == [4]
    assert ask.ids("Customer", "turnover > 1000 and sum(orders.total) = 0.3 and region = 1") == [1]
    assert ask.groups("Order", by="customer.name", value=["sum(total)", "count(copies)", "max(customer.turnover)"]) == [
        ["Österreich", "9.70", 0, "9.70"],
        ["Zebra", "0.30", 1, "9999999999999.99"],
        [None, "100.00", 0, None],
    ]
    assert [each["customer"] for each in ask("Order", fields="customer.name")["results"]][2:] == [
        {"id": 2, "name": "Österreich"},
        3,
    ]
    assert set(ask("Order/1", expand="customer")["customer"]) == {"id", "name", "region", "owner", "turnover"}

    for hidden in ("rating", "twice", "region.name", "region.anything", "owner.email", "complaints"):
        for query in (
            {"where": f"count(copies where {hidden} is null) > 0"},
            {"by": f"customer.{hidden}"},
            {"value": f"count(customer.{hidden})"},
            {"value": f"count(where customer.{hidden} is null)"},
        ):
            assert ask("Order/summary", 403, **query)["code"] == "PERMISSION_DENIED"
    for query in ({"fields": "customer.rating"}, {"fields": "customer.region.name"}, {"expand": "customer.region"}):
        assert ask("Order", 403, **query)["code"] == ask("Order/1", 403, **query)["code"]
    ask("Region/summary", 403)
    if connection.vendor == "sqlite":
        # Here the functions run in this process, so it can be seen that they are never given a hidden row.
        given = set()
        monkeypatch.setitem(OPERATIONS, "abs", lambda number: given.add(str(number)) or number)
        ask("Order/summary", by="abs(total)", value="sum(abs(total))", where="abs(total) > 0")
        ask("Customer", where="count(orders where abs(total) > 0) > 0")
        assert given == {"0.1", "0.2", "9.7", "100"}
    for typo in ("ratin", "twic", "complaint", "zzz"):
        for query in ({"where": f"{typo} = 1"}, {"fields": typo}, {"expand": typo}):
            message = ask.refusal("Customer", **query)
            assert [name for name in ("rating", "twice", "complaints") if name in message] == []


def test_every_type_is_grouped_and_spelled_as_in_a_record(api):
    publish_yaml(EVERY_TYPE)
    Records("Page").create({"name": "First"})
    record = Records("Error").create([RECORD | {"string": None, "enum": "low"}] * 2 + [{"enum": None}])[0]
    ask, ordered = Asking(api), ["text", "integer", "decimal", "float", "date", "time", "datetime", "twice"]
    for name in (*ordered, "email", "boolean", "uuid", "enum", "reference"):
        values = [f"count({name})", f"count_distinct({name})"]
        assert ask.groups("Error", by=name, value=values) == [[record[name], 2, 1], [None, 0, 0]]
    assert ask.groups("Error", value=[f"max({name})" for name in ordered]) == [[record[name] for name in ordered]]
    assert ask.groups("Error", value=["sum(integer)", "count(json)", "count(file)"]) == [[2**64 - 2, 2, 0]]
    assert ask.groups("Error", by=["null", "year(datetime)", "text(enum)"]) == [
        [None, 9999, "low", 2],
        [None] * 3 + [1],
    ]
    assert "cannot be grouped by JSON" in ask.refusal("Error/summary", by="json")
    assert ask.ids("Error", "date < '0001-01-02' and integer >= 9223372036854775807 and email = 'zoe@example.com'") == [
        1,
        2,
    ]

    far = "cause." * 9
    rollups = f"count(errors where count(errors where count(errors where {far}string = 'x') > 0) > 0)"
    assert ask.groups("Error", by=[f"{far}date", rollups], value=f"sum({rollups})", where=f"{rollups} = 0") == [
        [None, 0, 0]
    ]
    assert ask.ids("Error", f"{far}string = 'x'") == []

    Records("Error").create({"float": 1e300})
    power = "*".join(["(" + "*".join(["float"] * 10) + ")"] * 10)
    assert ask.groups("Error", value=f"sum({power})", where="float > 1") == [[None]]
    assert "100 times at most" in ask.refusal("Error", where=f"{power} * {power} > 0")
