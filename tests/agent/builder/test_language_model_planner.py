import json

import pytest

from agent.models import Draft, Task
from tests.support.language_model import Call, Failure, Held, Text, plan
from tests.support.model import add, records, remove, rename, snapshot, update
from tests.support.shop import SHOP

DUE = plan(add("Order", "due", "date"))
WRONG = plan(add("Order", "payer", "reference", to="Client"))


@pytest.mark.slow
def test_one_call_makes_a_draft_and_the_model_sees_counts_but_no_values(shop, chat, service, language_model):
    records("Customer").create(name="Harbour Cafe")
    language_model.say(plan(update("Customer", "name", length=3)), Call("answer", {"text": "Two entities."}))
    run, end = chat.finish("Names can be short")
    assert "length from 40 to 3" in end["summary"]
    assert "cut or rounded in 1 record" in chat.history(run, "PlanProposed")[0].payload["plan"]["warnings"][0]
    (call,) = chat.history(run, "ModelCall")
    assert (call.payload["model"], call.payload["total_token_count"]) == ("scripted", 120)
    assert service.get_conversation(conversation_id=chat.conversation_id).model_names == ("scripted",)

    assert chat.finish("What is there?")[1] == {"outcome": "ANSWERED", "summary": "Two entities."}
    assert all(words in language_model.prompt() for words in ("Names can be short", '"Customer": 1', "name: email"))
    assert "Harbour" not in json.dumps(language_model.requests)


@pytest.mark.slow
def test_a_plan_that_fails_its_dry_run_goes_back_with_the_findings(shop, chat, language_model):
    language_model.say(WRONG, DUE)
    run, end = chat.finish("Add a payer")
    assert end["outcome"] == "DRAFT_READY"
    assert "needs the entity 'Client'" in language_model.prompt()
    assert len(chat.history(run, "PlanningRepairStarted")) == len(chat.history(run, "PlanProposed")) == 1


def test_after_three_repairs_the_run_fails(shop, chat, language_model):
    language_model.say(*[WRONG] * 5)
    _, end = chat.finish("Add a payer")
    assert (end["outcome"], "no valid plan" in end["summary"], len(language_model.requests)) == ("FAILED", True, 4)


def test_the_model_is_told_of_its_question_and_of_a_plan_that_was_not_executed(shop, chat, service, language_model):
    language_model.say(Call("ask_question", {"question": "Date or time?", "options": ["Date"]}), DUE, DUE)
    run, _ = chat.finish("Add a deadline")
    answer = {"request_id": chat.state().question.request_id, "answer": "Date", "plan_approval_mode": "MANUAL"}
    chat.events(dict(service.answer_human_input(**run, **answer)), until="PlanProposed")
    assert "Add a deadline\n\nYou asked: Date or time?\nThe answer: Date" in language_model.prompt()
    chat.propose("Call it due by")
    assert '"name": "due"' in language_model.prompt().partition("<plan_not_executed>")[2]


def is_told_of_a_plan(language_model, words="due"):
    return f'"name": "{words}"' in language_model.prompt().partition("<plan_not_executed>")[2]


@pytest.mark.slow
def test_a_plan_stays_in_mind_through_questions_failures_and_edits_until_replaced(shop, chat, service, language_model):
    question, answer = Call("ask_question", {"question": "Which?"}), Call("answer", {"text": "Yes."})
    language_model.say(DUE, question, Failure(401, "No"), answer, plan(add("Order", "sent", "date")), DUE, answer)
    first = chat.propose("Add a due date")
    edited = snapshot(f"# Mine\n{SHOP}")
    asking, _ = chat.finish("Rename it", editor_snapshot=edited, allow_editor_change=True)
    assert is_told_of_a_plan(language_model)
    reply = {"request_id": chat.state().question.request_id, "answer": "That", "plan_approval_mode": "MANUAL"}
    assert chat.end(dict(service.answer_human_input(**asking, **reply)))["outcome"] == "FAILED"
    assert is_told_of_a_plan(language_model)
    chat.finish("Is it still there?")
    state = chat.state()
    assert (state.plan, state.unexecuted_run_id) == (None, first["run_id"])
    assert "due" in state.unexecuted_plan.steps[0].label
    chat.propose("Make it the day of sending")
    assert (is_told_of_a_plan(language_model), chat.state().unexecuted_plan) == (True, None)

    done, _ = chat.finish("No, the due date", editor_snapshot=edited, allow_editor_change=True)
    assert (is_told_of_a_plan(language_model, "sent"), is_told_of_a_plan(language_model)) == (True, False)
    assert service.get_draft_model(**done).candidate_yaml.startswith("# Mine\n")
    chat.finish("And now?")
    assert "<plan_not_executed>" not in language_model.prompt()


@pytest.mark.slow
def test_a_plan_is_forgotten_when_it_is_cancelled_and_not_when_its_revision_is(shop, chat, service, language_model):
    answer = Call("answer", {"text": "Yes."})
    language_model.say(DUE, held := Held(answer), answer, answer, DUE, answer)
    first = chat.propose("Add a due date")
    revising = chat.submit("Rename it")
    assert held.arrived.wait(60)
    assert service.cancel_run(**revising)
    chat.finish("Is it still there?")
    assert is_told_of_a_plan(language_model)
    assert (service.cancel_run(**first), chat.state().unexecuted_plan) == (False, None)
    chat.finish("And now?")
    assert not is_told_of_a_plan(language_model)
    service.cancel_run(**chat.propose("Add it after all"))
    chat.finish("And now?")
    assert not is_told_of_a_plan(language_model)


def test_problems_with_existing_rows_go_back_once_and_without_their_values(shop, chat, language_model):
    records("Customer").create(name="Harbour Cafe")
    strict = plan(update("Customer", "name", pattern="[0-9]+"))
    language_model.say(strict, strict)
    run, end = chat.finish("Names are numbers")
    assert (end["outcome"], len(language_model.requests)) == ("DRAFT_READY", 2)
    assert "its pattern in 1 record" in language_model.prompt()
    assert "Harbour" not in json.dumps([language_model.requests, [each.payload for each in chat.history(run)]])


def test_steps_and_the_summary_come_from_the_operations_and_mark_what_they_cost(shop, chat, language_model):
    for status, total in (("paid", "1.50"), ("paid", "2.00"), ("shipped", None)):
        records("Order").create(status=status, total=total)
    status = {"action": "remove_enum_value", "enumeration": "OrderStatus"}
    steps = [
        rename("Order", "total", "sum"),
        update("Order", "sum", label="Sum"),
        update("Order", "sum", type="integer"),
        {**status, "value": "paid"},
        {**status, "value": "shipped"},
        remove("Customer", "email"),
    ]
    language_model.say(Call("propose_plan", {"title": "Tidy", "summary": "Only adds a note.", "operations": steps}))
    run = chat.propose("Tidy up")
    marks = [(each.destructive, each.rows) for each in chat.state().plan.steps]
    assert marks == [(False, None), (False, None), (True, 1), (True, 2), (True, 1), (True, 0)]
    chat.service.approve_plan(**run)
    summary = chat.end(run)["summary"]
    assert ("Remove attribute Customer.email" in summary, "note" in summary, len(language_model.requests)) == (
        True,
        False,
        1,
    )


def shown_text(events):
    text = ""
    for event in events:
        text = "" if event.type == "TextReset" else text + event.payload["text"] if event.type == "TextChunk" else text
    return text


LONG = "An answer that takes a while to write, with sk-test-secret in it, and that goes on for some time yet."


def test_text_arrives_while_it_is_written_and_adds_up_to_the_reply(chat, language_model):
    language_model.say(held := Held(Call("answer", {"text": LONG}), events=5))
    run = chat.submit("Tell me")
    early = shown_text(chat.events(run, until="TextChunk"))
    held.release.set()
    events = chat.events(run)
    assert 0 < len(early) <= LONG.index("sk-test")
    assert shown_text(events) == events[-1].payload["summary"] == LONG.replace("sk-test-secret", "[key]")
    assert "TextReset" not in [each.type for each in events]


@pytest.mark.parametrize("ending", ["another try", "cancelled"])
def test_text_that_does_not_become_the_reply_is_taken_back(chat, service, language_model, ending):
    language_model.say(
        held := Held(Call("answer", {"text": LONG, "mood": 1}), events=4), Call("answer", {"text": "Brief."})
    )
    run = chat.submit("Tell me")
    chat.events(run, until="TextChunk")
    service.cancel_run(**run) if ending == "cancelled" else held.release.set()
    assert shown_text(chat.events(run)) == ("" if ending == "cancelled" else "Brief.")
    assert ending == "cancelled" or "mood: Extra inputs" in language_model.prompt()


@pytest.mark.slow
def test_a_large_model_is_an_index_with_what_the_request_names_and_the_rest_can_be_looked_up(
    shop, chat, language_model
):
    filler = "".join(f"  - {{name: Thing{at}, description: {'Filler ' * 30}}}\n" for at in range(200))
    editor = snapshot(SHOP + filler)
    look_up = Call("look_up", {"names": ["order", "Nothing"], "search": ["status"]})
    language_model.say(look_up, DUE)
    run, end = chat.finish("Customers' purchases need a due date", editor_snapshot=editor)
    first, second = language_model.prompt(0), language_model.prompt(1)
    assert (end["outcome"], len(first) < 4000, "Thing199" in first, "Order.customer to Customer" in first) == (
        "DRAFT_READY",
        True,
        True,
        True,
    )
    assert [("name: email" in each, "name: shipped" in each) for each in (first, second)] == [
        (True, False),
        (True, True),
    ]
    assert "Nothing is named Nothing.\nSearch for status: Order.status, OrderStatus." in second
    assert chat.history(run, "LookUp")[0].payload["search"] == ["status"]

    language_model.say(*[look_up] * 6)
    assert "kept looking" in chat.finish("Again", editor_snapshot=editor)[1]["summary"]


@pytest.mark.slow
def test_old_turns_are_summarised_once_and_stay_and_storage_grows_evenly(chat, service, language_model):
    sizes = []
    for turn in range(13):
        language_model.say(*[Text("They sell boats.")] * (turn == 11), Call("answer", {"text": f"Reply {turn:02}."}))
        run, _ = chat.finish(f"Message {turn:02}.")
        sizes.append(sum(len(json.dumps({**each.payload, "duration_ms": 0})) for each in chat.history(run)))
    summarising, last = language_model.prompt(11), language_model.prompt()
    assert [each in summarising for each in ("Message 00.", "Reply 08.", "Message 09.")] == [True, True, False]
    assert [each in last for each in ("They sell boats.", "Reply 08.", "Message 09.", "Reply 11.")] == [
        True,
        False,
        True,
        True,
    ]
    assert len(language_model.requests) == 14
    assert service.get_conversation_messages(conversation_id=chat.conversation_id).count == 26
    assert len({*sizes[:11], sizes[12]}) == 1


def test_the_schema_is_within_the_providers_limits(chat, language_model):
    """The figures are OpenAI's. Google gives none, and Anthropic's are for strict tools."""
    language_model.say(Call("answer", {"text": "Yes."}))
    chat.finish("Hello")
    tools = [each["function"] for each in language_model.requests[0]["tools"]]
    plan_schema = tools[0]["parameters"]
    keywords, properties, values = set(), [], []

    def depth(schema):
        schema = plan_schema["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        keywords.update(schema)
        properties.extend(schema.get("properties", ()))
        values.extend(schema.get("enum", ()))
        inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
        return (schema.get("type") in ("object", "array")) + max(map(depth, inner), default=0)

    assert max(depth(each["parameters"]) for each in tools) <= 10
    assert (len(properties) < 5000, len(values) < 1000, len(json.dumps(tools)) < 24_000) == (True, True, True)
    assert keywords <= {
        "$defs",
        "type",
        "properties",
        "required",
        "items",
        "enum",
        "anyOf",
        "description",
        "additionalProperties",
    }
    assert not any(each.get("strict") for each in tools)


@pytest.mark.parametrize(
    "refusal", [Failure(400, "Request contains an invalid argument."), Text("Sure, I can do that!")]
)
def test_a_server_or_model_without_tool_calls_gets_the_schema_in_the_prompt(shop, chat, language_model, refusal):
    as_text = json.dumps({"reply": "propose_plan", **DUE.arguments})
    language_model.say(refusal, Text(f"<think>{{Hm}}</think>Here:\n```json\n{as_text}\n```"))
    assert chat.finish("Add a due date")[1]["outcome"] == "DRAFT_READY"
    assert "tools" not in language_model.requests[1]
    assert "create_entity" in language_model.requests[1]["messages"][0]["content"]


def test_a_server_that_does_not_stream_is_asked_for_the_whole_reply(shop, chat, language_model):
    language_model.streams = False
    language_model.say(DUE, DUE)
    assert chat.finish("Add a due date")[1]["outcome"] == "DRAFT_READY"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("openai:gpt-scripted", "OPENAI_BASE_URL"),
        ("anthropic:claude-scripted", "ANTHROPIC_BASE_URL"),
        ("google:gemini-scripted", "GOOGLE_GEMINI_BASE_URL"),
    ],
)
def test_each_provider_is_spoken_to_in_its_own_protocol(
    shop, chat, scripted_model, settings, monkeypatch, name, address
):
    monkeypatch.setenv(address, scripted_model.url)
    settings.DYNMODEL = {"LLM": name, "LLM_API_KEY": "the-configured-key"}
    scripted_model.say(DUE)
    end = chat.finish("Add a due date")[1]
    assert end["outcome"] == "DRAFT_READY", end
    assert any(value.endswith("the-configured-key") for value in scripted_model.headers[0].values())
    assert "create_entity" in json.dumps(scripted_model.requests[0]["tools"])


def test_cancelling_does_not_wait_for_the_model_and_its_late_reply_changes_nothing(shop, chat, service, language_model):
    language_model.say(held := Held(DUE), Call("answer", {"text": "Still here."}))
    run = chat.submit("Add a due date", "AUTOMATIC")
    assert held.arrived.wait(60)
    assert service.cancel_run(**run)
    history = chat.history(run)
    held.release.set()
    assert chat.finish("Are you there?")[1]["outcome"] == "ANSWERED"
    assert (chat.history(run), history[-1].payload["outcome"]) == (history, "CANCELLED")
    assert not Draft.objects.exists()
    assert not Task.objects.filter(run_id=run["run_id"], node="validate").exists()


def test_a_plan_keeps_the_keys_that_are_keywords_in_python(shop, chat, service, language_model):
    note = {"action": "create_entity", "entity": "Note", "attributes": [{"name": "text", "type": "string"}]}
    step = {"create": "Note", "with": {"text": "name"}}
    automation = {"name": "noted", "trigger": "create", "do": [step]}
    language_model.say(
        plan(
            {**note, "fill": {"from": "Customer", "with": {"text": "name"}}},
            {"action": "set_automation", "entity": "Customer", "automation": automation},
        )
    )
    run, end = chat.finish("A note for each customer, also for new ones")
    assert end["outcome"] == "DRAFT_READY", end
    text = service.get_draft_model(**run).candidate_yaml
    assert (text.count("from: Customer"), text.count("with:")) == (1, 2)
