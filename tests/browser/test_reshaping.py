import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

SHOPS = """\
entities:
- name: Shop
  attributes: [{name: name, type: string}, {name: street, type: string}, {name: town, type: string}]
"""


def test_a_reshape_is_made_by_forms_and_its_review_shows_the_new_records(sign_in, installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": SHOPS}, expect=201)
    shops = [{"name": "A", "street": "1 High St", "town": "<b>Oslo"}, {"town": "<b>oslo "}, {"town": "Bergen"}]
    client.call("POST", "data/Shop/", shops, expect=201)
    builder = sign_in(server)
    builder.view("Visual")
    builder.form("Add an entity", Label="Town")
    builder.form("Add an attribute", Label="Name")
    builder.form("Add an entity", Label="Address")
    builder.form("Add an attribute", Label="Shop", Type=["reference"], Links_to=["Shop"])
    builder.form("Add an attribute", Label="Street")
    builder.form("Add an attribute", Label="Town", Type=["reference"], Links_to=["Town"], Create_the_records=True)
    builder.press("Fill from existing records")
    builder.fill(Shop="id", Street="street", Town="town")
    builder.press("Save")
    builder.shows("#visual .page", "street = street")
    builder.view("Review")
    expect(builder["#advice tr"].filter(has_text="<b>Oslo").last.locator("td")).to_have_text(
        ["<b>Oslo", "2", "<b>oslo"]
    )
    expect(builder["#advice tr"].filter(has_text="High St").locator("td")).to_have_text(
        ["1", "A", "1 High St", "<b>Oslo"]
    )
    builder.publish()
    assert [each["town"] for each in client.call("GET", "data/Address/?ordering=id")["results"]] == [1, 1, 2]
