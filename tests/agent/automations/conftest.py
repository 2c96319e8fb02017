from contextlib import closing

import pytest

from dynmodel.records import Records
from tests.support.model import publish_yaml
from tests.support.receivers import MailServer, WebhookReceiver

MODEL = """
entities:
  - name: Guest
    attributes: [{name: name, type: string}]
  - name: Line
    attributes:
      - {name: booking, type: reference, to: Booking, on_delete: cascade}
      - {name: guest, type: reference, to: Guest, on_delete: set_null}
  - name: Booking
    attributes:
      - {name: number, type: text}
      - {name: email, type: text}
      - {name: days, type: integer}
      - {name: margin, type: integer, permissions: {view: [Accounts]}}
    display: number
    rules: [{name: short, check: days < 30}, {name: fair, check: margin < 10000}]
    permissions: {view: [{group: Sales, where: "number != 'hidden'"}]}
    automations:
      - {name: booked, trigger: create, when: days > 0, do: [{webhook: erp}, {webhook: crm}]}
      - {name: longer, trigger: change, when: days > old(days), do: [{webhook: erp}, {webhook: crm}]}
      - {name: lucrative, trigger: change, when: margin > 100, do: [{webhook: erp}]}
      - {name: enrich, trigger: button, groups: [Sales], do: [{agent: enrich}]}
      - {name: tell, trigger: button, do: [{webhook: erp}]}
      - {name: shorten, trigger: button, do: [{set: {days: days - 1}}, {webhook: erp}]}
      - name: write
        trigger: button
        do: [{email: email, subject: number, body: "concat('For ', max(lines.guest.name))"}]
      - {name: remind, trigger: schedule, cron: "0 8 1 1 *", when: days = 0, do: [{set: {margin: margin + 1}}]}
"""


@pytest.fixture
def receiver():
    with closing(WebhookReceiver().start()) as receiver:
        yield receiver


@pytest.fixture
def mail(settings, bookings):
    with closing(MailServer().start()) as server:
        server.use_in(settings)
        yield server


@pytest.fixture
def bookings(database, receiver, settings):
    settings.DYNMODEL = {"WEBHOOKS": receiver.setting("erp", "crm")}
    publish_yaml(MODEL, confirm=True)
    return Records("Booking")
