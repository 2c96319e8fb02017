"""What the list's script sends and gets: cells, pastes, conflicts and undo."""

import json
import re
from html import unescape
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dynmodel.admin.cells.requests import MAX_ROWS
from dynmodel.records import Records
from dynmodel.records.models import Change
from dynmodel.storage.state import current_state
from tests.support.contention import meanwhile
from tests.support.model import change, links, publish_yaml, remove, rename, update, values
from tests.support.server import DATABASE_URL

MODEL = """
enumerations: [{name: Stage, values: [{name: open, label: In progress}, won]}]
entities:
  - name: Person
    attributes:
      - {name: first_name, type: string}
      - {name: last_name, type: string}
      - {name: email, type: email, unique: true}
      - {name: secret, type: boolean, default: false}
    permissions: {view: [{group: Sales, where: not secret}]}
  - name: Deal
    attributes:
      - {name: name, type: string, required: true, unique: true}
      - {name: stage, type: enum, enumeration: Stage, default: open}
      - {name: price, type: decimal, places: 3, unit: EUR}
      - {name: qty, type: integer}
      - {name: total, type: decimal, formula: price * qty}
      - {name: due, type: date}
      - {name: called, type: datetime}
      - {name: signed, type: boolean}
      - {name: notes, type: text}
      - {name: contact, type: reference, to: Person}
      - {name: team, type: many, to: Person, reverse: teams}
      - {name: owner, type: reference, to: auth.User}
      - {name: region, type: string, default: north}
      - {name: code, type: string}
      - {name: margin, type: integer, permissions: {view: [Managers]}}
    permissions:
      view: [{group: Sales, where: "region != 'south'"}]
      change: [{group: Sales, where: "region = 'north'"}]
    locked: stage = 'won'
    rules: [{name: few, check: qty < 100, message: Too many}]
    views:
      form: {read_only: [code]}
      list: {columns: [name, stage, price, qty, total, due, called, signed, notes, contact, team, owner, code, margin]}
"""
deals = Records("Deal")


class Page:
    """An open list, as its script sees it."""

    def __init__(self, client):
        self.client, self.html = client, client.get("/admin/dyn/deal/").text
        self.settings = json.loads(re.search(r'id="cell-settings"[^>]*>(.*?)</script>', self.html)[1])
        self.uids = {name: each.attribute.uid for name, each in current_state().entity_class("Deal").fields.items()}

    def value(self, key, name):
        return self.settings["rows"].get(str(key), {}).get("values", {}).get(self.uids[name], {})

    def post(self, **content):
        body = {"key": str(uuid4()), "user": self.settings["user"], "zone": "Europe/Berlin", **content}
        return self.client.post(self.settings["url"], body, content_type="application/json").json()

    def save(self, *rows, pasted=True, **content):
        """Each row is an id, or None, and its texts."""

        def cell(key, name, text):
            given = text if isinstance(text, dict) else {"text": text}
            return {"seen": self.value(key, name).get("seen"), "pasted": pasted, **given}

        edits = [
            {"id": key, "cells": {self.uids[name]: cell(key, name, texts[name]) for name in texts}}
            for key, texts in rows
        ]
        return self.post(rows=edits, **content)

    def problems(self, *rows, **options):
        answer, names = self.save(*rows, **options), {uid: name for name, uid in self.uids.items()}
        assert not answer["saved"]
        return {(each["row"], names.get(each["uid"])): each["message"] for each in answer["problems"]}

    def read(self, ids, **more):
        query = {"ids": ids, "columns": ",".join(self.uids.values()), **more}
        return self.client.get(self.settings["url"], query).json()


@pytest.fixture
def page(root, client):
    publish_yaml(MODEL)
    names = [("Zoë", "Lund", False), ("Sam", "Reed", False), ("Sam", "Reed", False), ("Hidden", "Hand", True)]
    Records("Person").create(
        [
            {"first_name": first, "last_name": last, "secret": secret, "email": f"{at}@example.com"}
            for at, (first, last, secret) in enumerate(names, 1)
        ]
    )
    deals.create(
        [
            {"name": "A", "price": "1.234", "qty": 1, "margin": 4711, "team": [1, 4], "contact": 4},
            {"name": "B", "called": "2031-10-26T01:30:00.25Z", "due": "2031-03-04", "signed": False},
            {"name": "Won", "stage": "won"},
            {"name": "West", "region": "west"},
            {"name": "South", "region": "south"},
        ]
    )
    client.force_login(root)
    return Page(client)


def test_a_paste_reads_what_people_write_and_is_one_change_set_that_is_done_once(page):
    before = Change.objects.count()
    wrong = {"price": "1,234", "qty": "1.5", "due": "03/04/2031", "called": "2031-03-30 02:30", "signed": "maybe"}
    wrong |= {"stage": "Lost", "contact": "Sam Reed", "team": "Zoë Lund, Nobody", "owner": "a\0b", "name": "A\nB"}
    found = page.problems((2, {"notes": "Fine"}), (1, wrong), (4, {"qty": "100"}), (None, {"qty": "1"}))
    assert found.keys() == {*((1, name) for name in wrong), (2, None), (3, "name")}
    assert found[1, "price"] == "This could be 1234 or 1.234. Type the one you mean."
    assert "2031-03-04 or 2031-04-03" in found[1, "due"]
    assert "the clocks go forward" in found[1, "called"]
    assert found[1, "contact"].startswith("More than one person is called")
    assert (found[2, None], Change.objects.count()) == ("Too many", before)

    first = {"name": "B", "price": "1.234 EUR", "due": "03/04/2031", "called": "1 July 2031 2pm", "signed": "YES"}
    first |= {"contact": "zoe  lund", "team": "2@example.com; Zoë Lund", "owner": "root", "notes": "Two\r\nlines"}
    rows = [
        (1, first),
        (2, {"name": "C", "price": "2,5", "due": "30/01/2031", "called": ""}),
        (None, {"name": "New", "stage": "in progress", "region": ""}),
    ]
    answer = page.save(*rows, key="twice")
    assert (answer["ids"][:2], answer["changed"]) == ([1, 2], 3)
    assert page.save(*rows, key="twice") == answer
    assert deals.get(1).items() >= {
        "name": "B", "price": "1234.000", "due": "2031-04-03", "called": "2031-07-01T12:00:00Z", "signed": True,
        "contact": 1, "owner": int(page.settings["user"]), "notes": "Two\nlines",
    }.items()  # fmt: skip
    assert (links("Deal", "team")[0], deals.get(2)["called"]) == ([1, 2], None)
    assert values("Deal", "region")[5:] == ["north"]
    assert len({each.change_set for each in Change.objects.order_by("id")[before:]}) == 1
    fresh = page.read("1", list="q=New")
    assert ("1,234.00" in fresh["rows"]["1"]["html"], fresh["page"]) == (True, answer["ids"][2:])
    assert {uid: fresh["rows"]["1"]["values"][uid]["seen"] for uid in answer["seen"][0]} == answer["seen"][0]

    undone = page.post(undo=answer["undo"]["id"], key="undo")
    assert page.post(undo=answer["undo"]["id"], key="undo") == undone
    assert values("Deal", "name") == ["A", "B", "Won", "West", "South"]
    shown = page.read("1,2", zone="Europe/Berlin")["rows"]
    names = ("price", "due", "called", "signed", "stage", "team", "contact")
    same = [(key, {name: shown[str(key)]["values"][page.uids[name]]["text"] for name in names}) for key in (1, 2)]
    assert page.save(*same, pasted=False)["changed"] == 0
    assert "1,000 rows at most" in page.save(*[(None, {})] * (MAX_ROWS + 1))["message"]
    assert "could not be read" in page.post(rows=[{"id": 2**70, "cells": {}}])["message"]
    assert page.post(user="0", rows=[])["retry"]


def test_only_an_edit_of_the_same_cell_conflicts_and_a_publish_loses_nothing(page, make_user):
    Records("Deal", make_user("other", is_superuser=True)).update(1, {"qty": 7, "notes": "Theirs"})
    assert page.save((1, {"due": "2031-01-01", "notes": "Theirs"}))["saved"]
    [conflict] = page.save((1, {"qty": "8", "signed": "yes"}))["problems"]
    assert (conflict["message"], conflict["theirs"]["shown"]) == ("other has changed this meanwhile.", "7")
    assert deals.get(1)["signed"] is None
    mine = page.save((1, {"qty": {"text": "8", "seen": conflict["theirs"]["seen"]}}))
    deals.update(1, {"qty": 9})
    assert not page.post(undo=mine["undo"]["id"])["saved"]

    change(
        rename("Deal", "name", "title"),
        update("Deal", "price", places=4),
        remove("Deal", "signed"),
        {"action": "rename_entity", "entity": "Deal", "new_name": "Sale"},
        confirm=True,
    )
    assert page.problems((1, {"name": "Z", "signed": "no"})).keys() == {(0, "signed")}
    assert page.save((1, {"name": "Z", "price": "2.5"}))["saved"]
    fresh = page.read("1", list="sort=name")
    assert (fresh["version"], fresh["page"], fresh["rows"]["1"]["values"][page.uids["name"]]["text"]) == (2, None, "Z")


def test_a_limited_user_is_offered_and_told_only_what_is_theirs(page, client, make_user):
    client.force_login(make_user("seller", groups=["Sales"]))
    page = Page(client)
    rows, fixed = page.settings["rows"], [each["name"] for each in page.settings["columns"] if not each["editable"]]
    assert {key: row["editable"] for key, row in rows.items()} == {"1": True, "2": True, "3": False, "4": False}
    assert (fixed, page.settings["mayAdd"]) == (["total", "code"], False)
    fresh = page.read("1,5")
    assert list(fresh["rows"]) == ["1"]
    assert not re.search("Hidden|Margin|South", page.html + json.dumps(fresh))

    deals.update(1, {"team": [1]})
    deals.update(1, {"team": [1, 4]})
    edits = [(key, {"qty": "2"}) for key in (3, 4, 5, 99, None)]
    pick = {"text": "?", "keys": ["4"], "target": current_state().entity_class("Person").entity.uid}
    found = page.problems(
        *edits, (1, {"margin": "4711", "total": "1", "code": "x", "contact": "4@example.com"}), (2, {"contact": pick})
    )
    assert "is locked" in found[0, None]
    assert "may change this record" in found[1, None]
    assert found[2, None] == found[3, None]
    assert found[4, None] == "You may not add records here."
    assert found[5, "margin"] == found[5, "total"] == found[5, "code"]
    assert found[5, "contact"].startswith("There is no person called")
    assert "no record 4" in found[6, "contact"]
    assert page.save((1, {"team": "2@example.com", "owner": "root"}))["saved"]
    assert links("Deal", "team")[0] == [2, 4]

    def queries():
        with CaptureQueriesContext(connection) as seen:
            Page(client).read(",".join(map(str, range(30))), list="")
        return len(seen)

    few = queries()
    deals.create([{"name": f"N{at}", "contact": 1 + at % 4, "team": [2, 4]} for at in range(12)])
    assert queries() == few


@pytest.mark.skipif(not DATABASE_URL, reason="SQLite has one writer at a time")
def test_a_cell_that_is_being_changed_is_compared_once_that_write_has_ended(page):
    has_waited, answer = meanwhile(lambda: deals.update(1, {"qty": 7}), lambda: page.save((1, {"qty": "8"})))
    assert (has_waited, answer["problems"][0]["theirs"]["text"], deals.get(1)["qty"]) == (True, "7", 7)


def test_edit_selected_does_once_just_what_its_preview_has_shown(page, client, make_user, monkeypatch):
    client.force_login(seller := make_user("seller", groups=["Sales"]))
    chosen = {"action": "edit_selected", "select_across": "1", "_selected_action": "1"}

    def send(**inputs):
        return client.post("/admin/dyn/deal/", chosen | inputs, follow=True).text

    blank = send(index="0")
    assert "Edit 4 deals" in blank
    assert not any(page.uids[name] in blank for name in ("margin", "total", "code"))
    assert "Give at least one attribute a new value." in send(edit_form="yes")
    typed = {"edit_form": "yes", f"value-{page.uids['qty']}": "5", f"value-{page.uids['team']}": "2"}
    typed |= {f"mode-{page.uids['team']}": "add", f"empty-{page.uids['price']}": "on"}
    preview, count = send(**typed), Change.objects.count()
    for text in ("Qty will be “5”.", "refused for 2 deals", "is locked", "may change this", "Change only 2 deals"):
        assert text in preview
    assert "Hidden" not in preview

    def confirmed(html):
        found = dict(re.findall(r'name="(previewed|csrfmiddlewaretoken|_owner)" value="([^"]+)"', html))
        return send(**typed, **found, confirm="yes")

    client.logout()
    way_back = unescape(re.search(r'name="next" value="([^"]+)"', confirmed(preview))[1])
    client.force_login(seller)
    resumed = client.get(way_back).text
    assert all(text in resumed for text in ("Your input is back", "Qty will be “5”.", "Change only 2 deals"))
    assert Change.objects.count() == count

    deals.update(2, {"qty": 3})
    again = confirmed(preview)
    assert ("so nothing was saved" in again, Change.objects.count()) == (True, count + 1)
    assert re.search(r'Changed 2 deals\. Refused, and not changed: 2 deals\. <a [^>]*class="undo"', confirmed(again))
    assert "carried out only once" in confirmed(again)
    assert (values("Deal", "qty"), links("Deal", "team")[:2]) == ([5, 5, None, None, None], [[1, 2, 4], [2]])
    deals.undo(Change.objects.latest("id").change_set)
    assert (values("Deal", "qty")[:2], deals.get(1)["price"]) == ([1, 3], "1.234")
    monkeypatch.setattr("dynmodel.admin.cells.edit_selected.MAX_ROWS", 3)
    assert "You can edit 3 records at a time." in send(index="0")
