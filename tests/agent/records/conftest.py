import pytest

from dynmodel.records import Records
from tests.support.model import publish_yaml

MODEL = """
entities:
  - name: Guest
    attributes: [{name: name, type: string}, {name: scan, type: file}]
    permissions: {view: [Sales], add: [Sales]}
  - name: Booking
    attributes:
      - {name: number, type: string}
      - {name: days, type: integer}
      - {name: price, type: decimal}
      - {name: extra, type: json}
      - {name: guest, type: reference, to: Guest, on_delete: set_null}
      - {name: host, type: string, formula: guest.name}
      - {name: margin, type: integer, permissions: {view: [Accounts]}}
    display: number
    rules: [{name: short, check: days < 30}]
    permissions:
      view: [{group: Sales, where: "number != 'hidden'"}, {group: Approvers, where: "number != 'hidden'"}]
      add: [{group: Sales, where: "number != 'hidden'"}]
      change: [{group: Sales, where: "number != 'hidden'"}]
    automations:
      - {name: extend, trigger: change, when: margin > old(margin), do: [{agent: extend}]}
      - {name: approve, trigger: button, groups: [Sales], do: [{agent: approve}]}
"""


@pytest.fixture
def bookings(database, worker):
    publish_yaml(MODEL, confirm=True)
    return Records("Booking")
