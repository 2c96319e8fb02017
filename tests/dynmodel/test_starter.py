"""The example that an empty installation offers."""

import re

import pytest
from django.core.management import CommandError, call_command

from dynmodel.records import Records
from dynmodel.starter import rows, starter_yaml
from dynmodel.storage.models import Version
from tests.support.model import publish_yaml
from tests.test_docs import block

STARTER = "/admin/dynmodel/starter/"


def test_the_how_to_shows_the_starters_model():
    assert block("docs/rental-business.md", "yaml") + "\n" == starter_yaml()


@pytest.mark.production
def test_a_managers_click_publishes_it_once(make_user, api_for):
    manager = make_user("manager", manager=True)
    browser, clerk = api_for(manager).client, api_for(make_user("clerk", groups=["Sales"])).client
    assert STARTER not in clerk.get("/admin/").text
    assert clerk.post(STARTER).status_code == 403
    assert browser.get(STARTER).status_code == 302
    assert not Version.objects.exists()

    form = {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', browser.get("/admin/").text)[1]}
    assert "Join one of them" in browser.post(STARTER, form, follow=True).text
    again = browser.post(STARTER, form, follow=True).text
    assert "carried out only once" in again
    assert STARTER not in again
    assert "needs an empty model" in browser.post(STARTER, follow=True).text

    assert [version.author for version in Version.objects.all()] == [manager]
    assert {each["owner"] for each in Records("Customer").query().results} == {manager.pk}
    bookings = Records("Booking")
    by_status = {each["by"][0]: each["values"][0] for each in bookings.summarise("status").results}
    assert (set(by_status), by_status["out"]) == ({"reserved", "out", "paid", "cancelled"}, 5)
    assert bookings.query(where="status = 'out' and ends < now()").count == 2
    assert bookings.query(where="status = 'paid' and ends > now() or status = 'reserved' and starts < now()").count == 0


def test_it_can_follow_a_model_that_was_removed(root, monkeypatch):
    publish_yaml("entities: [{name: Customer, attributes: [{name: name, type: string}]}]")
    Records("Customer").create({"name": "Earlier"})
    publish_yaml("entities: []", confirm=True)
    monkeypatch.setattr(rows, "bookings", lambda assets, customers: [])
    assert "8 assets, 12 customers" in call_command("dynmodel_starter")
    assert Records("Customer").query().count == 12


def test_the_command_changes_nothing_unless_all_goes_well(root, monkeypatch):
    with pytest.raises(CommandError, match="There is no user"):
        call_command("dynmodel_starter", owner="nobody")
    monkeypatch.setattr(rows, "bookings", lambda assets, customers: [{}])
    with pytest.raises(CommandError, match="required"):
        call_command("dynmodel_starter")
    assert not Version.objects.exists()
    publish_yaml("enumerations: [{name: Size, values: [small]}]")
    with pytest.raises(CommandError, match="needs an empty model"):
        call_command("dynmodel_starter")
    assert Version.objects.count() == 1
