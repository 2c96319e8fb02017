import pytest

from dynmodel.records import Records
from tests.support.model import publish_yaml

RENTALS = """
enumerations: [{name: Tier, values: [basic, {name: gold, label: Gold member}]}]
entities:
  - name: Rep
    attributes: [{name: name, type: string}]
    permissions: {view: [Sales]}
  - name: Tag
    attributes: [{name: name, type: string}]
    permissions: {view: [Sales]}
  - name: Customer
    attributes:
      - {name: name, type: string, required: true}
      - {name: email, type: email, unique: true}
      - {name: code, type: string}
      - {name: rate, type: decimal}
      - {name: tier, type: enum, enumeration: Tier}
      - {name: rep, type: reference, to: Rep, on_delete: set_null}
      - {name: tags, type: many, to: Tag}
      - {name: scan, type: file}
      - {name: credit, type: integer, permissions: {view: [Accounts]}}
    permissions: {view: [Readers], add: [Sales], change: [Sales], delete: [Sales]}
  - name: Booking
    attributes:
      - {name: customer, type: reference, to: Customer, required: true, on_delete: cascade}
      - {name: days, type: integer}
    permissions: {add: [Accounts], change: [Accounts], delete: [Accounts]}
"""


@pytest.fixture
def customers(database):
    """Ann, with the rep Rita, the tags red and blue, and two bookings."""
    publish_yaml(RENTALS)
    Records("Rep").create({"name": "Rita"})
    Records("Tag").create([{"name": name} for name in ("red", "blue", "green")])
    Records("Customer").create(
        {"name": "Ann", "email": "ann@example.com", "code": "007", "rate": 100, "rep": 1, "tags": [1, 2], "credit": 9}
    )
    Records("Booking").create([{"customer": 1, "days": 3}, {"customer": 1, "days": 5}])
    return Records("Customer")
