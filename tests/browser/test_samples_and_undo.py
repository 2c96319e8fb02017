import pytest
from playwright.sync_api import expect

from tests.support.shop import FIRST_COMMANDS


def names(builder, server):
    found = builder.page.request.get(f"{server.url}/api/v1/data/Customer/").json()["results"]
    return [each["firm"] for each in found]


@pytest.mark.production
def test_samples_follow_an_edit_and_are_added_once_and_the_agent_offers_to_undo(sign_in, installation):
    server = installation.serve()
    builder = sign_in(server)
    builder["#automatic"].check()
    builder.send(f"{FIRST_COMMANDS}\nsample Customer with name = <b>Mill</b>\nsample Order with customer = 1")
    builder.shows("#samples", "<b>Mill</b>")
    builder.send("rename Customer.name to firm")
    builder.shows("#samples", "Firm")
    builder.press("Leave them out")
    expect(builder["#samples"]).to_be_hidden()
    builder.send("undo")
    builder.shows("#undo-offer", "Leave the sample records out")
    builder.page.reload()
    builder.press("Take these edits back")
    builder.view("Review")
    builder.shows("#samples", "Firm")
    builder.check_accessibility()
    builder.page.get_by_role("button", name="Publish and add 2 sample records").dblclick()
    builder.shows("#receipt", "2 sample records were added.")

    builder.send("sample Customer with firm = Quarry")
    builder.lose_answer("**/model/publish/")
    builder.press("Add 1 sample record")
    builder.shows("#receipt", "1 sample record was added.")
    builder.forgive("ERR_FAILED")
    assert names(builder, server) == ["<b>Mill</b>", "Quarry"]
    builder.follow("Remove the sample records", "#receipt")
    builder.press("Undo")
    expect(builder[".messagelist"]).to_be_visible()
    assert names(builder, server) == ["<b>Mill</b>"]
