import json
import socket

import pytest

from agent.models import Draft, Task
from history.models import HistoryRecord, Message
from tests.support.language_model import Call, Failure, Held, Text, plan
from tests.support.model import add, records, update

DUE = plan(add("Order", "due", "date"))
WRONG = plan(add("Order", "payer", "reference", to="Client"))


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


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Failure(401, "Incorrect key sk-test-secret", "invalid_api_key"), "refused the API key"),
        (Failure(404, "The model does not exist", "model_not_found"), "does not know this model"),
        (Failure(429, "Slow down", "rate_limit_exceeded"), "limiting requests"),
        (Failure(500, "Oops \0"), "error of its own"),
        (Failure(400, "Too many tokens", "context_length_exceeded"), "too long for this model"),
        (Text(""), "no usable reply"),
        (Text("I have created the table! \0"), "no usable reply"),
        (Call("propose_plan", '{"title": "Cut o'), "no usable reply"),
        (plan({"action": "publish"}), "no usable reply"),
    ],
)
def test_a_failure_is_explained_and_shows_no_key(shop, chat, language_model, caplog, reply, words):
    language_model.say(*[reply] * 10)
    run, end = chat.finish("Add a due date")
    assert (end["outcome"], words in end["summary"]) == ("FAILED", True), end
    assert "failure" in chat.history(run, "ModelCall")[-1].payload
    stored = str([*HistoryRecord.objects.values(), *Message.objects.values()])
    assert "sk-test-secret" not in stored + caplog.text
    assert language_model.headers[0]["authorization"] == "Bearer sk-test-secret"


def test_a_server_that_is_down_and_a_bad_model_name_are_explained(chat, settings):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        settings.DYNMODEL = {"LLM": "any", "LLM_BASE_URL": f"http://127.0.0.1:{unused.getsockname()[1]}/v1"}
        assert "could not be reached" in chat.finish("Hello")[1]["summary"]
    settings.DYNMODEL = {"LLM": "nosuchprovider:model"}
    assert "not set up properly" in chat.finish("Hello")[1]["summary"]


def test_a_server_without_tool_calls_gets_the_schema_in_the_prompt(shop, chat, language_model):
    as_text = json.dumps({"result": {"kind": "Proposal", "data": DUE.arguments}})
    language_model.say(Failure(400, "This model does not support tools"), Text(f"```json\n{as_text}\n```"))
    assert chat.finish("Add a due date")[1]["outcome"] == "DRAFT_READY"
    assert "tools" not in language_model.requests[1]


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


def test_a_model_that_never_answers_times_the_run_out(chat, language_model, settings):
    settings.DYNMODEL = {**settings.DYNMODEL, "PLANNING_TIMEOUT_SECONDS": 0.5}
    language_model.say(Held(DUE))
    assert chat.finish("Add a due date")[1]["outcome"] == "TIMED_OUT"
