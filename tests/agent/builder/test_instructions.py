import json

import pytest

from agent.builder.planners.interface import Proposal
from agent.builder.planners.language_model.prompt import instructions
from agent.builder.planners.language_model.replies import REPLIES, as_instructions, as_tools
from agent.builder.planners.language_model.schemas import schema_of
from agent.builder.planners.language_model.topics import TOPICS
from dynmodel.schema.formulas.functions import GIVEN_NAMES, SIGNATURES
from tests.support.language_model import Call, plan
from tests.support.model import add

RARE = [action for topic in TOPICS for action in topic.actions]


def actions(schema):
    return {
        each["properties"]["action"]["enum"][0]
        for each in schema["$defs"].values()
        if "action" in each.get("properties", ())
    }


def offered(request):
    return actions(request["tools"][0]["function"]["parameters"])


def test_the_fixed_part_of_a_request_stays_under_32000_characters():
    tools = [[each.name, each.description, each.parameters_json_schema] for each in as_tools(REPLIES, RARE)]
    assert len(instructions() + json.dumps(tools, separators=(",", ":"))) < 32_000
    assert len(instructions() + as_instructions(REPLIES, RARE)) < 32_000


def test_each_function_is_given_with_its_arguments():
    names = [name for name in (*SIGNATURES, *GIVEN_NAMES) if name.isidentifier() and name not in ("and", "or", "not")]
    assert [name for name in names if f"`{name}(" not in instructions()] == []


def test_a_topic_holds_back_just_its_own_operations():
    assert actions(schema_of(Proposal)) - actions(schema_of(Proposal, RARE)) == set(RARE)


@pytest.mark.parametrize(
    ("request_text", "opened"),
    [
        ("Orders need a due date and a review", []),
        ("Show the email in the customer list", ["screens"]),
        ("Add a chart, and remind the owner every Monday", ["screens", "automations"]),
        ("How do I get a deleted order back?", ["product"]),
    ],
)
def test_the_words_of_a_request_open_its_topics(request_text, opened):
    assert [topic.name for topic in TOPICS if topic.is_mentioned_in(request_text)] == opened


def test_a_topic_that_no_word_opens_can_be_looked_up(shop, chat, language_model):
    board = {"action": "update_views", "entity": "Order", "board": {"by": "status"}}
    language_model.say(Call("look_up", {"topics": ["Screens"]}), plan(board))
    assert chat.finish("Bestellungen als Karten nach Status")[1]["outcome"] == "DRAFT_READY"
    assert ["update_views" in offered(each) for each in language_model.requests] == [False, True]
    assert ["# Views and reports" in each["messages"][0]["content"] for each in language_model.requests] == [
        False,
        True,
    ]


def test_a_plan_says_apart_from_its_summary_what_it_leaves_out(shop, chat, language_model, admin_client):
    reply = plan(add("Order", "due", "date"))
    language_model.say(Call("propose_plan", {**reply.arguments, "left_out": "Printing <b>invoices</b>."}))
    run, _ = chat.finish("A due date, and printed invoices")
    assert chat.history(run, "PlanProposed")[0].payload["plan"]["left_out"] == "Printing <b>invoices</b>."
    page = admin_client.get(f"/admin/dynmodel_history/conversation/{chat.conversation_id}/change/").text
    assert "Not in this plan:</strong> Printing &lt;b&gt;invoices" in page
