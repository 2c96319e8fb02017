import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production


def test_the_review_asks_for_the_order_of_dates_and_a_button_answers(sign_in, installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    model = "entities: [{name: Bill, attributes: [{name: due, type: string}]}]"
    client.call("POST", "model/publish/", {"candidate_yaml": model}, expect=201)
    client.call("POST", "data/Bill/", [{"due": "01/02/2031"}, {"due": "tbc"}], expect=201)
    builder = sign_in(server)
    builder.view("Visual")
    builder.form("Edit: due", Type=["date"])
    builder.view("Review")
    builder.shows("#findings", "can be read day first or month first")
    builder.press("Month first")
    expect(builder["#findings"]).not_to_contain_text("can be read")
    builder.shows("#advice", "is read month first in 1 record")
    assert "date_order: mdy" in builder.yaml
    builder.view("Visual")
    builder.press("Edit: due")
    expect(builder["dialog[open] select:visible"].last).to_have_value("mdy")
