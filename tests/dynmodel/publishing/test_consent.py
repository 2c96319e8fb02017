"""A confirmation with a count covers that many records, and no more."""

import re

import pytest

from dynmodel.storage.models import Version
from tests.support.model import publish_yaml

EMPTY = "entities: [{name: Part, attributes: [{name: title, type: string}]}]"
TEXT = EMPTY.replace("}]}]", "}, {name: size, type: string}]}]")
NUMBER = TEXT.replace("size, type: string", "size, type: integer")


def add_part(api):
    api("POST", "data/Part/", {"size": "large"}, 201)


def live(api):
    return {"baseline_version_id": api.json("GET", "model/")["version_id"]}


def as_shown(findings):
    return [{"id": each["id"], "rows": each["rows"]} for each in findings]


@pytest.fixture
def first(api):
    """Version 1, after a second one has added an attribute and one record has got a value for it."""
    publish_yaml(EMPTY)
    publish_yaml(TEXT)
    add_part(api)
    return Version.objects.get(number=1)


@pytest.mark.parametrize("action", ["publish", "restore"])
def test_records_that_came_after_the_review_are_asked_about_again(api, first, action):
    path, body = "model/publish/", {**live(api), "candidate_yaml": NUMBER}
    if action == "restore":
        path, body = f"model/versions/{first.id}/restore/", live(api)
    shown = as_shown(api.json("POST", path, body, 409)["findings"])
    add_part(api)

    [grown] = api.json("POST", path, {**body, "confirm": shown}, 409)["findings"]

    assert (shown[0]["rows"], grown["rows"]) == (1, 2)
    assert [each["size"] for each in api.json("GET", "data/Part/")["results"]] == ["large", "large"]
    api("POST", path, {**body, "confirm": [{"id": grown["id"], "rows": 3}]}, 201)


def test_a_purge_drops_nothing_if_an_item_has_grown_since_it_was_listed(api, first):
    second = Version.objects.get(number=2)
    publish_yaml("entities: []", confirm=True)
    shown = as_shown(api.json("GET", "model/retired/")["results"])
    api("POST", f"model/versions/{second.id}/restore/", live(api), 201)
    add_part(api)
    publish_yaml("entities: []", confirm=True)

    grown = as_shown(api.json("POST", "model/purge/", {"confirm": shown}, 409)["findings"])

    assert grown == as_shown(api.json("GET", "model/retired/")["results"]) == [{**shown[0], "rows": 2}]
    assert as_shown(api.json("POST", "model/purge/", {"confirm": grown})["purged"]) == grown


def sent_by(page, name):
    return re.findall(f'name="{name}" value="([^"]+)"', page.text)


def test_the_restore_page_asks_again_and_knows_its_own_restore(api, first):
    path = f"/admin/dynmodel/version/{first.id}/restore/"
    page = api.client.get(path)
    form = {"baseline": page.context["baseline"], "confirm": sent_by(page, "confirm")}
    add_part(api)

    page = api.client.post(path, form)

    assert ("more than you have accepted" in page.text, "in 2 records" in page.text) == (True, True)
    answers = [api.client.post(path, {**form, "confirm": sent_by(page, "confirm")}).url for _repeat in range(2)]
    assert answers == [f"/admin/dynmodel/version/{Version.objects.get(restores=1).id}/change/"] * 2


def test_the_purge_page_asks_again(api, first):
    path, second = "/admin/dynmodel/retired/", Version.objects.get(number=2)
    publish_yaml("entities: []", confirm=True)
    shown = sent_by(api.client.post(path, {"item": sent_by(api.client.get(path), "item")}), "item")
    api("POST", f"model/versions/{second.id}/restore/", live(api), 201)
    add_part(api)
    publish_yaml("entities: []", confirm=True)

    page = api.client.post(path, {"item": shown, "understood": "on"})

    assert ("more to purge" in page.text, "with 2 records" in page.text) == (True, True)
    form = {"item": sent_by(page, "item"), "understood": "on"}
    assert "Nothing is retired" in api.client.post(path, form, follow=True).text


@pytest.mark.parametrize("count", [{}, {"rows": -1}, {"rows": "1"}, {"rows": True}, {"rows": 1, "row": 1}])
def test_a_count_that_is_no_whole_number_is_refused(api, count):
    api("POST", "model/purge/", {"confirm": [{"id": "files", **count}]}, 400)
