"""Buttons on a record and in a list, and the choice to fire automations in an import or an undo."""

import re
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from dynmodel.records import Records
from dynmodel.records.automations.models import Firing
from dynmodel.schema.operations import RenameEntity
from tests.support.forms import Form, double_click
from tests.support.model import change, live_yaml, publish_yaml, values

MODEL = """
entities:
  - name: Bill
    attributes:
      - {name: name, type: string}
      - {name: state, type: string, default: paid}
      - {name: turns, type: integer, default: 0}
      - {name: margin, type: integer, permissions: {view: [Owners]}}
    locked: state = 'paid'
    rules: [{name: closed, check: "name != 'Old' or state = 'paid'", message: That year is closed.}]
    permissions: {view: [Sales, {group: Managers, where: "name != 'Secret' and state != 'gone'"}]}
    automations:
      - name: reopen
        label: Reopen 100% <b>
        trigger: button
        groups: [Managers]
        when: state = 'paid'
        do: [{set: {state: "'open'"}}]
      - {name: turn, trigger: button, groups: [Managers], do: [{set: {turns: turns + 1}}]}
      - {name: drop, trigger: button, groups: [Managers], when: turns > 0, do: [{set: {state: "'gone'"}}]}
      - {name: greet, trigger: create, when: "name = 'New'", do: [{set: {turns: turns + 7}}]}
"""
LIST, REOPEN = "/admin/dyn/bill/", "Reopen 100% <b>"


@pytest.fixture
def manager(make_user, client):
    publish_yaml(MODEL)
    Records("Bill").create([{"name": "A"}, {"name": "B", "state": "open"}, {"name": "Old"}, {"name": "Secret"}])
    client.force_login(make_user("mia", groups=["Managers"]))
    return client


def offered(page):
    found = re.findall(r'value="(press_\w+)">([^<]*)<', page.text)
    return {unescape(label): key for key, label in found}


def told(response):
    return [unescape(str(each)) for each in response.context["messages"]]


def press(form, label):
    sent = {**form.inputs, "button": offered(form).get(label, label)}
    return told(form.client.post(f"/admin/{form.path.replace('change', 'press')}", sent, follow=True))


@pytest.mark.slow
def test_a_button_on_a_record_acts_once_and_only_on_what_its_user_saw(manager, make_user):
    def page(key=1):
        return Form(manager, f"dyn/bill/{key}/change/")

    locked, other_tab = page(), page()
    assert (list(offered(locked)), list(offered(page(2)))) == ([REOPEN, "Turn"], ["Turn"])
    Records("Bill").update(2, {"margin": 1})
    [done] = press(locked, REOPEN)
    assert re.fullmatch(r"“Reopen 100% <b>” is done. <a .*>Undo</a>", done)
    assert "The record has changed" in press(other_tab, "Turn")[0]
    assert "does not apply" in press(page(), offered(locked)[REOPEN])[0]
    assert "That year is closed." in press(page(3), REOPEN)[0]

    form = page()
    Records("Bill").update(1, {"margin": 5})
    form.path = "dyn/bill/1/press/"
    double_click(form, button=offered(form)["Turn"])
    assert (values("Bill", "state"), values("Bill", "turns")) == (["open", "open", "paid", "paid"], [1, 0, 0, 0])

    form.path = "dyn/bill/4/change/"
    hidden = press(form, "Turn")
    form.path = "dyn/bill/99/change/"
    assert hidden == press(form, "Turn") == ["The record is gone, so nothing was done."]
    assert "is done" in press(page(), "Drop")[0]

    before, listed = page(2), manager.get(LIST)
    publish_yaml(live_yaml().replace("turns + 1", "turns + 100"))
    assert "That button has changed" in press(before, "Turn")[0]
    stale = {"action": offered(listed)["Turn"], "_selected_action": [2], "index": 0}
    assert "That button has changed" in told(manager.post(LIST, stale, follow=True))[0]

    key = offered(page(2))["Turn"]
    manager.force_login(make_user("sam", groups=["Sales"]))
    assert offered(page(2)) == offered(manager.get(LIST)) == {}
    assert "None of your groups" in press(page(2), key)[0]
    assert "no longer yours" in told(manager.post(LIST, {**stale, "action": key}, follow=True))[0]
    assert values("Bill", "turns") == [1, 0, 0, 0]

    manager.force_login(make_user("max", groups=["Managers"]))
    before = page(2)
    change(RenameEntity(entity="Bill", new_name="Invoice"))
    assert "is done" in press(before, "Turn")[0]


def test_a_list_says_which_records_it_skipped_and_offers_one_undo(manager):
    Records("Bill").create({"name": "E"})
    sent = {"action": offered(manager.get(LIST))[REOPEN], "_selected_action": [1, 2, 3, 4, 5], "index": 0}

    done, *skipped = told(manager.post(LIST, sent, follow=True))

    assert values("Bill", "state") == ["open", "open", "paid", "paid", "open"]
    assert "is done for 2 bills" in done
    assert skipped[0] == "Skipped “B”: Its condition does not hold."
    assert re.fullmatch("Skipped “Old”: .* That year is closed.", skipped[1])
    assert skipped[2:] == ["Skipped 1 bill: no longer in this list."]
    assert Form(manager, re.search(r'href="/admin/([^"]+)"', done)[1]).send().saved
    assert values("Bill", "state") == ["paid", "open", "paid", "paid", "paid"]


def test_an_import_and_an_undo_fire_automations_only_when_asked(manager, root, api):
    manager.force_login(root)
    bills = Records("Bill")

    def file():
        return SimpleUploadedFile("bills.csv", b"name,state\nNew,open\n")

    def import_on_screen(fires):
        page = manager.post(f"{LIST}import/", {"file": file()}, follow=True)
        form, count = Form(manager, page.redirect_chain[0][0].removeprefix("/admin/"), page), Firing.objects.count()
        assert "Fire automations" in form.text
        previewed = form.send(preview="", **fires)
        assert Firing.objects.count() == count
        assert previewed.send(load="").saved

    def import_by_route(fires):
        assert api.client.post("/api/v1/data/Bill/import/", {"file": file(), **fires}).status_code == 200

    def deleted():
        key = values("Bill", "id")[-1]
        bills.update(key, {"turns": 0})
        bills.delete(key)
        return bills.change_set

    def undo_on_screen(fires):
        form = Form(manager, f"dyn/_changes/{deleted()}/undo/")
        assert "Fire automations" in form.text
        assert "nothing was done" in form.send(previewed="other", **fires).text
        assert form.send(**fires).saved

    def undo_by_route(fires):
        api.json("POST", f"change-sets/{deleted()}/undo/", fires, 200)

    for write in (import_on_screen, import_by_route, undo_on_screen, undo_by_route):
        for fires, turns in (({}, 0), ({"fire_automations": True}, 7)):
            write(fires)
            assert values("Bill", "turns")[-1] == turns, (write, fires)
