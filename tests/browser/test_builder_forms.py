import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

BIKES = """\
entities:
- name: Bike
  label: {en: Bicycle, de-CH: Velo}
  attributes:
  - {name: note, type: string}
"""


def test_forms_keep_comments_name_any_label_and_hit_the_element_that_was_chosen(sign_in, installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    first = client.call("POST", "model/publish/", {"candidate_yaml": BIKES}, expect=201)["version_id"]
    builder = sign_in(server)
    builder.type_yaml(builder.yaml.replace("  attributes:", "  # From the workshop\n  attributes:"))
    builder.view("Visual")
    builder.form("Add an attribute", Label="Состояние", Type=["enum"], Values="Новый\n旧", Default="旧")
    builder.shows("#visual .page", "BikeSostoyanie")
    assert "default: jiu" in builder.yaml
    for values, enumeration in (("Новый\n旧", "BikeSostoyanie"), ("Other", "BikeSostoyanie2")):
        builder.press("Remove: sostoyanie")
        expect(builder["#visual .page"]).not_to_contain_text("sostoyanie")
        builder.form("Add an attribute", Label="Состояние", Type=["enum"], Values=values)
        assert f"enumeration: {enumeration}," in builder.yaml

    builder.press("Add an attribute")
    builder.fill(Label="Note", Type=["enum"], Values="A").press("Save")
    expect(builder["dialog[open] .errornote"]).to_have_text(
        "There is already an attribute of Bike named 'note'. Change it, or use another name."
    )
    builder.forgive("400")
    builder.press("Cancel")

    builder.form("Edit: note", Name="memo")
    theirs = BIKES + "  - {name: memo, type: date}\n"
    client.call("POST", "model/publish/", {"baseline_version_id": first, "candidate_yaml": theirs}, expect=201)
    builder.view("Review")
    builder.shows("#comments", "publishing drops them")
    builder.page.reload()
    builder.shows("#newer-version", "each have a different Bike.memo")
    builder.press("Carry my edits over")
    builder.view("Visual")
    builder["#visual tr"].filter(has_text="Date").get_by_role("button", name="Remove: memo").click()
    builder.shows("#visual .badge.removed", "removed")
    assert [each in builder.yaml for each in ("memo, type: string", "type: date", "# From the workshop")] == [
        True,
        False,
        True,
    ]

    builder.page.context.add_cookies([{"name": "django_language", "value": "de", "url": server.url}])
    builder.page.reload()
    builder.shows("#visual .page h3", "Velo")
    builder["#visual .page > .heading [data-key$=':edit']"].click()
    builder["dialog[open] input"].first.fill("Zweirad")
    builder.page.keyboard.press("Enter")
    builder.shows("#visual .page h3", "Zweirad")
    assert "label: {de-CH: Zweirad, en: Bicycle}" in builder.yaml

    builder.page.context.clear_cookies(name="django_language")
    builder.page.reload()
    check_grants_and_locks(builder, client)


def check_grants_and_locks(builder, client):
    client.call("POST", "data/Bike/", {}, expect=201)
    builder.form("Add a group", Group="Riders", View_only="memo = 'mine'")
    builder.form("Edit: Riders", Group="Cyclists", Change=True, Change_only="memo is null")
    builder.press("Add a group")
    builder.fill(Group="Cyclists").press("Save")
    builder.shows("dialog[open] .errornote", "under another condition")
    builder.press("Cancel")
    builder.form("Add a lock", Nobody="memo = 'sold'")
    builder.press("Add an attribute")
    builder["dialog[open] summary"].filter(has_text="Formulas").click()
    builder.fill(Label="Saved", Type=["datetime"], On_every_save="now()").press("Save")
    builder.shows("#visual .page", "set on every save = now()")
    kept = ("- {group: Cyclists, where: \"memo = 'mine'\"}", "- {group: Cyclists, where: memo is null}", "locked:")
    assert [each for each in kept if each not in builder.yaml] == []
    builder.view("Review")
    builder.shows("#access", "1 record would be seen by nobody but superusers. Groups with no members: Cyclists.")
