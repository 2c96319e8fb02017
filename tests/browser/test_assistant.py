"""The SDK's own client against real servers, and a person who reviews its draft in a browser."""

import asyncio
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.assistants import SdkAssistant
from tests.support.server import eventually, run_path
from tests.test_docs import block

pytestmark = [pytest.mark.production, pytest.mark.timeout(300)]

EXPENSES = [
    {
        "action": "create_entity",
        "entity": "Expense",
        "attributes": [{"name": "name", "type": "string"}, {"name": "amount", "type": "decimal"}],
    }
]
PAID = [{"action": "add_attribute", "entity": "Expense", "attribute": {"name": "paid", "type": "date"}}]


def test_an_assistant_goes_from_an_empty_model_to_a_summary(installation, sign_in):
    server, other = installation.serve(), installation.serve("--no-worker")
    client, ports = installation.client(server), [urlsplit(each.url).port for each in (server, other)]
    assistant = SdkAssistant(f"{server.url}/mcp", client.token, ports=ports)
    older = SdkAssistant(f"{server.url}/mcp", client.token, ports=ports, mode="legacy")
    assert len(assistant.tools()) == len(older.tools()) == 11
    assert assistant("describe_model")["entities"] == []
    assert assistant("try_operations", operations=EXPENSES)["valid"]
    plan = {"title": "Track <b>expenses</b>", "summary": "Each has a name and an amount.", "operations": EXPENSES}
    proposed = assistant("propose_draft", **plan)
    assert (proposed["status"], older("propose_draft", **plan)) == ("DRAFT_READY", proposed)
    assert client.call("GET", "model/")["version_id"] is None

    builder = sign_in(server)
    builder.page.goto(proposed["url"])
    builder.shows("#messages .card", "Track <b>expenses</b>")
    builder.shows("#changes", "Expense")
    builder.publish()
    builder.shows("#messages .SYSTEM", "Published version 1")

    created = older("create_records", entity="Expense", records=[{"name": "Taxi", "amount": 12.5}, {"amount": "30"}])
    assert assistant("query_records", entity="Expense", where="amount < 20")["results"] == created["records"][:1]
    summary = assistant("summarise_records", entity="Expense", value=["sum(amount)", "count()"])
    assert summary["results"] == [{"by": [], "values": ["42.50", 2]}]

    exec(block("docs/connect-an-assistant.md", "python"), example := {})
    assert assistant.session(lambda _: example["total"](assistant.url, client.token)) == "42.50"

    async def crowd(session):
        return await asyncio.gather(*(session.call_tool("query_records", {"entity": "Expense"}) for _ in range(45)))

    # More than the pools hold, so a connection that was not given back would starve the rest.
    assert {each.structured_content["count"] for each in assistant.session(crowd)} == {2}

    # The link outlives the conversation's session, and leaves a person's own edits alone.
    later = SdkAssistant(f"{other.url}/mcp", client.token)(
        "propose_draft", title="Payments", summary="When it was paid.", operations=PAID
    )
    client.call("POST", f"conversations/{later['conversation_id']}/close/", expect=204)
    builder.type_yaml(client.call("GET", "model/")["content"].replace("name: amount", "name: cost"))
    builder.view("Review")
    builder.shows("#changes", "cost")
    eventually(lambda: "cost" in str(client.call("GET", "model/working-copy/")))
    builder.page.goto(later["url"])
    expect(builder.page.get_by_role("button", name="Apply the plan to my edits")).to_be_visible()
    assert "paid" not in builder.yaml
    builder.press("Apply the plan to my edits")
    builder.shows("#changes", "paid")
    builder.shows("#changes", "cost")


def test_a_link_whose_plan_was_published_elsewhere_applies_nothing(installation, sign_in):
    server = installation.serve()
    client, builder = installation.client(server), sign_in(server)
    assistant = SdkAssistant(f"{server.url}/mcp", client.token)
    for number, operations in enumerate((EXPENSES, PAID), 1):
        proposed = assistant("propose_draft", title="Expenses", summary="As asked.", operations=operations)
        draft = client.call("GET", f"{run_path(proposed)}draft/")
        client.call("POST", "model/publish/", draft, expect=201)
        builder.page.goto(proposed["url"])
        expect(builder.page.get_by_text(f"This plan was published in version {number}")).to_be_visible()
        expect(builder.page.get_by_role("button", name="Apply the plan to my edits")).to_have_count(0)
    assert builder.yaml == client.call("GET", "model/")["content"]
