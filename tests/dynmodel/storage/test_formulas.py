"""Run on SQLite these test the definitions, and on PostgreSQL that its SQL means the same."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dynmodel.schema.formulas.checking import MAX_DEPTH
from dynmodel.schema.formulas.functions import OPERATIONS
from dynmodel.schema.formulas.tree import Call, walk
from dynmodel.storage.state import current_state
from tests.support.model import add, change, publish_yaml, records, rename, values

ROW = {
    "n": ("integer", 7),
    "big": ("integer", 2**63 - 1),
    "price": ("decimal", "0.10"),
    "ratio": ("float", 0.1234567890123456),
    "huge": ("float", 1e308),
    "name": ("string", " Zoë van Straße "),
    "blank": ("string", None),
    "none": ("integer", None),
    "yes": ("boolean", True),
    "maybe": ("boolean", None),
    "day": ("date", "2032-01-31"),
    "at": ("datetime", "2032-01-31T23:30:00.500000Z"),
    "opens": ("time", "09:15:00"),
    "token": ("uuid", "8b1a9953-c461-4296-a827-abf8c47804d7"),
    "data": ("json", {"a": 1}),
    "in": ("integer", 3),
}
CASES = {
    "integer": {
        "1 + 2 * n - -1": 16,
        "n / 2": 4,
        "-n / 2": -4,
        "n / 0": None,
        "-n % 4": -3,
        "n % 0": None,
        "n + none": None,
        "big": 2**63 - 1,
        "big + 1": None,
        "big * big / big - 1": 2**63 - 2,
        "huge * huge": None,
        "abs(-n) + floor(-1.5) + ceil(1.2) + round(2.5)": 10,
        "round(1250, -2)": 1300,
        "min(n, none, 3) + max(n, none)": 10,
        "coalesce(none, `in`) + id": 4,
        "length(name)": 16,
        "length(blank)": None,
        "number(' -12.5 ')": -13,
        "number('1,5')": None,
        "year(day) + month(day) + day(at) + weekday(day)": 2070,
        "day - '2032-01-01'": 30,
        "days_between('2032-03-01', day)": -30,
        "years_between('2000-02-01', day)": 31,
        "years_between(day, '2000-01-31')": -32,
        "today() - date(now())": 0,
        "if(n > 9, 1, n > 5, 2, 3)": 2,
        "if(maybe, 1)": None,
    },
    "decimal": {
        "price * 3": "0.30",
        "1.005 * 1": "1.01",
        "n / 3": "2.33",
        "big": None,
        "hours_between(opens, '17:00')": "7.75",
        "hours_between('2032-02-01T01:00:00.5Z', at)": "-1.50",
        "at - '2032-01-30T11:30:00.5Z'": "1.50",
    },
    "float": {"ratio": 0.1234567890123456, "1 / 3": 1 / 3, "huge * 10": None, "huge / 10": 1e307},
    "string": {
        "concat(pad(n, 3), ' ', pad(-n, 4), ' ', pad(1234, 2))": "007 -007 1234",
        "concat(pad(price, 5), ' ', pad(0, -1))": "000.1 0",
        "pad(n, none)": None,
        "text(length(pad(this.n, big)))": "100",
        "upper(trim(name))": "ZOË VAN STRAßE",
        "lower('ÄB')": "äb",
        "before(trim(name), ' ') + '|' + after(trim(name), ' ')": "Zoë|van Straße",
        "before('Cher', ' ')": "Cher",
        "after('Cher', ' ')": None,
        "after('Cher', '')": None,
        "before('Cher', '')": None,
        "left('Cher', 2) + right('Cher', 9) + left('Cher', -1) + right('Cher', 0) + left('a', big)": "ChChera",
        "replace('a-b-c', '-', '') + replace('x', '', 'y')": "abcx",
        "blank + ' ' + blank": None,
        "concat(n, ' ', price, ' ', 100, ' ', yes, ' ', day, none)": "7 0.1 100 true 2032-01-31",
        "concat(at, ' ', opens, ' ', token)": "2032-01-31T23:30:00Z 09:15:00 8b1a9953-c461-4296-a827-abf8c47804d7",
        "text(size) + size": "smallsmall",
        "text(-0.0 * 1) + text(2 / 3)": "00." + "6" * 39 + "7",
        "max('a', 'B') + upper(min('é', 'ü'))": "aÉ",
        """'it''s %s "x"; -- {0}'""": 'it\'s %s "x"; -- {0}',
        "n": "7",
    },
    "boolean": {
        "price + 0.2 = 0.3": True,
        "n >= 7 and n <= 7 and not n < 7 and n != 8": True,
        "none > 1": None,
        "maybe or yes": True,
        "maybe and yes": None,
        "maybe and not yes": False,
        "blank = '' and none is null and data is not null and n <> null": True,
        "size in ('small', 'large') and n not in (1, 2)": True,
        "n in (1, none)": None,
        "contains(name, 'van') and starts_with(name, ' Z') and not ends_with(name, 'E ')": True,
        "contains(name, '%')": False,
        "'Z' < 'a'": True,
        "at = day and opens < '10:00' and token == '8B1A9953C4614296A827ABF8C47804D7'": True,
    },
    "date": {
        "day + 30": "2032-03-01",
        "day - 31": "2031-12-31",
        "day + big": None,
        "day - 800000": None,
        "add_months(day, 1)": "2032-02-29",
        "add_months(day, -big)": None,
        "date(day)": "2032-01-31",
        "at": "2032-01-31",
    },
    "datetime": {"at + 0.5": "2032-02-01T11:30:00.500000Z", "at - 1": "2032-01-30T23:30:00.500000Z", "at + huge": None},
    "time": {"max(opens, '09:00')": "09:15:00"},
    "uuid": {"token": "8b1a9953-c461-4296-a827-abf8c47804d7"},
    "enum": {"if(n > 5, 'large', 'small')": "large", "if(yes, size, 'large')": "small"},
}


def test_every_function_gives_the_same_results_on_both_databases(api):
    cases = [(type, text, result) for type, group in CASES.items() for text, result in group.items()]
    attributes = [{"name": name, "type": type} for name, (type, _) in ROW.items()]
    attributes.append({"name": "size", "type": "enum", "enumeration": "Size", "default": "small"})
    attributes += [
        {"name": f"f{at}", "type": type, "formula": text, **({"enumeration": "Size"} if type == "enum" else {})}
        for at, (type, text, _) in enumerate(cases)
    ]
    enumerations = [{"name": "Size", "values": ["small", "large"]}]
    publish_yaml(json.dumps({"enumerations": enumerations, "entities": [{"name": "Row", "attributes": attributes}]}))
    record = api.json("POST", "data/Row/", {name: value for name, (_, value) in ROW.items()}, 201)
    assert {(type, text): record[f"f{at}"] for at, (type, text, _) in enumerate(cases)} == {
        (type, text): result for type, text, result in cases
    }
    trees = [each.formula.tree for each in current_state().entity_class("Row").formulas]
    assert OPERATIONS.keys() <= {node.operation for tree in trees for node in walk(tree) if isinstance(node, Call)}


SALES = """
enumerations: [{name: Status, values: [new, paid]}]
entities:
  - name: Tag
    attributes:
      - {name: name, type: string}
      - {name: weight, type: integer}
      - {name: uses, type: integer, formula: count(customers)}
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: rate, type: decimal}
      - {name: parent, type: reference, to: Customer, reverse: branches}
      - {name: tags, type: many, to: Tag}
      - {name: spent, type: decimal, formula: sum(orders.net)}
      - {name: paid, type: integer, formula: "count(orders where status = 'paid')"}
      - {name: pieces, type: integer, formula: sum(orders.lines.quantity)}
      - {name: weight, type: integer, formula: sum(tags.weight)}
      - {name: fee, type: decimal, formula: sum(orders.net * rate)}
      - {name: mean, type: decimal, formula: avg(orders.net)}
      - {name: last, type: date, formula: max(orders.placed)}
      - {name: first_tag, type: string, formula: min(tags.name)}
      - {name: group_spent, type: decimal, formula: spent + sum(branches.spent)}
      - {name: parent_spent, type: decimal, formula: parent.spent}
  - name: Order
    attributes:
      - {name: customer, type: reference, to: Customer}
      - {name: status, type: enum, enumeration: Status}
      - {name: placed, type: date}
      - {name: net, type: decimal, formula: sum(lines.price * lines.quantity)}
      - {name: share, type: decimal, formula: net / customer.spent}
      - {name: head, type: string, formula: customer.parent.name}
  - name: Line
    attributes:
      - {name: order, type: reference, to: Order}
      - {name: price, type: decimal}
      - {name: quantity, type: integer}
"""


@pytest.fixture
def sales(api):
    publish_yaml(SALES)
    rows = {
        "Tag": [{"name": "b", "weight": 1}, {"name": "a", "weight": 10}, {"name": "c"}],
        "Customer": [{"name": "Head", "tags": [1]}, {"name": "Branch", "parent": 1, "rate": "0.5", "tags": [1, 2]}],
        "Order": [
            {"customer": 2, "status": "paid", "placed": "2031-01-01"},
            {"customer": 2, "status": "new", "placed": "2031-02-01"},
            {"customer": 1},
        ],
        "Line": [
            {"order": 1, "price": "0.10", "quantity": 3},
            {"order": 1, "price": "0.20", "quantity": 1},
            {"order": 2, "price": "9.50", "quantity": 1},
        ],
    }
    for entity, data in rows.items():
        api("POST", f"data/{entity}/", data, 201)


def column(api, entity, attribute, query=""):
    return [record[attribute] for record in api.json("GET", f"data/{entity}/?{query}")["results"]]


def test_rollups_and_paths_follow_every_kind_of_link_and_do_not_multiply_each_other(api, sales):
    expected = {
        "Customer.spent": ["0.00", "10.00"],
        "Customer.paid": [0, 1],
        "Customer.pieces": [0, 5],
        "Customer.weight": [1, 11],
        "Customer.fee": ["0.00", "5.00"],
        "Customer.mean": ["0.00", "5.00"],
        "Customer.last": [None, "2031-02-01"],
        "Customer.first_tag": ["b", "a"],
        "Customer.group_spent": ["10.00", "10.00"],
        "Customer.parent_spent": [None, "0.00"],
        "Order.share": ["0.05", "0.95", None],
        "Order.head": ["Head", "Head", None],
        "Tag.uses": [2, 1, 0],
    }
    assert {title: column(api, *title.split(".")) for title in expected} == expected


def test_formulas_filter_and_sort_in_the_database(api, sales):
    expected = {
        "ordering=-net": [2, 1, 3],
        "ordering=share": [1, 2, 3],
        "net=0.5": [1],
        "net__gt=0.49&net__lt=10": [1, 2],
        "net__in=9.5,0": [2, 3],
        "share__isnull=true": [3],
        "head__icontains=EA": [1, 2],
    }
    assert {query: column(api, "Order", "id", query) for query in expected} == expected
    with CaptureQueriesContext(connection) as queries:
        assert [each.id for each in records("Order").filter(customer__spent__gt=5).exclude(net=Decimal("0.5"))] == [2]
    assert len([each for each in queries if "dyn_order" in each["sql"]]) == 1


def test_a_record_gives_its_results_and_works_them_out_again_once_saved(sales):
    customer = records("Customer").get(id=2)
    assert (customer.fee, customer.last) == (Decimal(5), date(2031, 2, 1))
    customer.rate = 2
    customer.save()
    assert customer.fee == 20


def test_renames_change_no_result(api, sales):
    def results():
        return [
            list(each.values())
            for entity in current_state().classes
            for each in api.json("GET", f"data/{entity}/")["results"]
        ]

    before = results()
    change(
        rename("Order", "net", "where"),
        rename("Line", "price", "swap"),
        rename("Line", "quantity", "price"),
        rename("Line", "swap", "quantity"),
        rename("Customer", "parent", "owner"),
        {"action": "rename_entity", "entity": "Order", "new_name": "Sale"},
        {"action": "rename_enum_value", "enumeration": "Status", "value": "paid", "new_name": "settled"},
    )
    assert str(results()) == str(before).replace("'paid'", "'settled'")


def test_the_deepest_formula_that_is_allowed_runs(database):
    deep = "n"
    for _ in range(MAX_DEPTH - 1):
        deep = f"round({deep}, 2)"
    attributes = [{"name": "n", "type": "decimal"}, {"name": "deep", "type": "decimal", "formula": deep}]
    change({"action": "create_entity", "entity": "Row", "attributes": attributes})
    records("Row").create(n=2)
    assert values("Row", "deep") == [2]


def test_a_computed_default_is_worked_out_once_for_a_new_record(api, sales):
    change(
        add("Order", "due", "date", default_formula="made + 30"),
        add("Order", "made", "date", default_formula="today()", required=True),
        add("Order", "rate", "decimal", default_formula="customer.rate * 2", max=5),
        add("Order", "payer", "reference", to="Customer", reverse="payments", default_formula="customer.parent"),
        add("Order", "stage", "enum", enumeration="Status", default_formula="if(status is null, 'new', status)"),
    )
    earliest = datetime.now(UTC).date()
    order = api.json("POST", "data/Order/", {"customer": 2, "made": "2031-01-01"}, 201)
    assert [order[key] for key in ("due", "rate", "payer", "stage")] == ["2031-01-31", "1.00", 1, "new"]
    assert api.json("POST", "data/Order/", {"due": None}, 201)["due"] is None
    assert earliest <= records("Order").create().made <= datetime.now(UTC).date()
    assert (values("Order", "due")[0], values("Order", "made")[0] is not None) == (None, True)
    records("Customer").update(rate=3)
    assert api.json("POST", "data/Order/", {"customer": 2}, 400)["fields"] == {"rate": ["Must be at most 5."]}
    assert api.json("PATCH", f"data/Order/{order['id']}/", {"status": "paid"})["rate"] == "1.00"


def test_this_is_the_formulas_own_record_inside_a_rollup(database):
    publish_yaml("""
entities:
  - name: Asset
    attributes: [{name: clashes, type: integer, formula: sum(bookings.overlaps)}]
  - name: Booking
    attributes:
      - {name: asset, type: reference, to: Asset}
      - {name: starts, type: integer}
      - {name: ends, type: integer}
      - {name: overlaps, type: integer,
         formula: "count(asset.bookings where id != this.id and starts < this.ends and ends > this.starts)"}
      - {name: longest, type: integer, formula: "count(asset.bookings where ends = max(this.asset.bookings.ends))"}
""")
    first, second = records("Asset").create(), records("Asset").create()
    for asset, starts, ends in ((first, 1, 5), (first, 4, 9), (first, 8, 9), (second, 1, 3)):
        records("Booking").create(asset=asset, starts=starts, ends=ends)
    assert (values("Booking", "overlaps"), values("Booking", "longest")) == ([1, 2, 1, 0], [2, 2, 2, 1])
    assert values("Asset", "clashes") == [4, 0]
