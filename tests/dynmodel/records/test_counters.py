import pytest

from dynmodel.errors import InvalidArgumentError
from dynmodel.records import Records
from dynmodel.schema import ModelInvalidError
from tests.support.forms import Form
from tests.support.model import add, change, findings_of, go_back, publish_yaml, records, remove, rename, update, values
from tests.support.threads import race

INVOICES = """
entities:
  - name: Customer
    attributes: [{name: name, type: string}]
  - name: Invoice
    attributes:
      - {name: number, type: string, unique: true,
         default_formula: "concat('I-', year(day), '-', pad(next_number(year(day)), 3))"}
      - {name: day, type: date, default_formula: "'2031-01-30'"}
      - {name: customer, type: reference, to: Customer}
      - {name: nth, type: integer, default_formula: "if(customer is not null, next_number(customer))"}
      - {name: total, type: integer}
    rules: [{name: positive, check: total > 0}]
"""


@pytest.fixture
def invoices(database):
    publish_yaml(INVOICES)
    Records("Customer").create([{"name": "Ann"}, {"name": "Bo"}])
    return Records("Invoice")


def number(invoices, **given):
    return invoices.create(given)["number"]


def test_each_set_of_arguments_counts_by_itself(invoices):
    invoices.create([{"customer": 1}, {"customer": 2, "day": "2032-01-01"}, {}, {"customer": 1}])
    records("Invoice").create(customer_id=2)
    assert values("Invoice", "number") == ["I-2031-001", "I-2032-001", "I-2031-002", "I-2031-003", "I-2031-004"]
    assert values("Invoice", "nth") == [1, 1, None, 2, 2]


def test_a_number_is_not_given_twice_and_a_refusal_or_an_open_form_uses_none(invoices, client, root):
    invoices.delete(invoices.create({})["id"])
    with pytest.raises(InvalidArgumentError):
        invoices.create([{}, {"total": -1}])
    client.force_login(root)
    form = Form(client, "dyn/invoice/add/")
    assert not form.send(total="-1").saved
    assert form.send().saved
    assert values("Invoice", "number") == ["I-2031-002"]


def test_numbers_that_other_records_hold_are_skipped(invoices):
    model = records("Invoice").model
    records("Invoice").bulk_create([model(number=f"I-2031-{n:03}") for n in (*range(1, 1500), 1501)])
    assert [number(invoices) for _ in range(2)] == ["I-2031-1500", "I-2031-1502"]
    invoices.create([{"customer": 1, "nth": 1}, {"customer": 1, "nth": 2}])
    assert [invoices.create({"customer": key})["nth"] for key in (1, 2)] == [3, 1]


def test_parallel_writers_repeat_and_skip_no_number(invoices):
    def write(total):
        return lambda: [Records("Invoice").create({"total": total}) for _ in range(5)]

    results = race(write(1), write(-1), write(1), write(1))
    assert [isinstance(each, list) for each in results] == [True, False, True, True]
    assert sorted(values("Invoice", "number")) == [f"I-2031-{n:03}" for n in range(1, 16)]


def test_counters_outlive_renames_removals_and_restores(invoices):
    number(invoices)
    change(rename("Invoice", "number", "code"))
    invoices.delete(invoices.create({})["id"])
    change(remove("Invoice", "code"), confirm=True)
    go_back(1)
    assert number(invoices) == "I-2031-003"


def test_a_fill_numbers_the_empty_records_by_id_and_the_default_goes_on_from_there(invoices):
    invoices.create([{"day": day} for day in ("2031-05-01", "2032-01-01", "2031-01-01", "2031-02-01")])
    formula = "concat(year(day), '/', next_number(year(day)))"
    serial = add("Invoice", "serial", "string", unique=True, fill=formula, default_formula=formula)
    assert findings_of(serial) == {}
    change(serial)
    assert values("Invoice", "serial") == ["2031/1", "2032/1", "2031/2", "2031/3"]
    invoices.delete(4)
    assert invoices.create({})["serial"] == "2031/4"

    invoices.update(2, {"total": 2})
    change(update("Invoice", "total", required=True, default_formula="next_number()"))
    assert values("Invoice", "total") == [1, 2, 3, 4]
    assert invoices.create({})["total"] == 5


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"formula": "next_number()"}, "only under `default_formula`, `fill`"),
        ({"default_formula": "next_number(next_number())"}, "cannot stand inside `next_number`"),
        ({"default_formula": "old(total)"}, "only under `on_save`, `rules`"),
        ({"formula": "if(in_group('Sales'), 1)"}, "`in_group` has no meaning here"),
        ({"default_formula": "if(in_group(number), 1)"}, "a group's name in quotes"),
    ],
)
def test_a_function_out_of_its_place_is_a_finding(invoices, options, problem):
    with pytest.raises(ModelInvalidError, match=problem):
        change(add("Invoice", "extra", "integer", **options))
