import logging
import socket

import pytest
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError

from agent.builder.planners.language_model.connection import Connection
from agent.builder.planners.language_model.failures import classified, explain
from agent.graph.models import ChunkRow, NestedOperation, Run
from history.models import HistoryRecord, Message
from tests.support.language_model import Call, Failure, Held, Raw, Text, plan

FAILURES = {
    "bad key": (Failure(401, "Incorrect key sk-test-secret", "invalid_api_key"), "refused the API key", 1),
    "unknown model": (Failure(404, "The model does not exist", "model_not_found"), "does not know this model", 1),
    "no credit": (Failure(429, "You exceeded your quota", "insufficient_quota"), "out of credit", 1),
    "rate limit": (Failure(429, "Slow down", "rate_limit_exceeded"), "limiting requests. Wait a little", 3),
    "long rate limit": (Failure(429, "Slow down", retry_after="900"), "Wait 900 seconds", 1),
    "server error": (Failure(500, "Oops \0"), "error of its own", 3),
    "overloaded": (Failure(503, "Busy"), "overloaded or down", 3),
    "context too long": (Failure(400, "Too many tokens", "context_length_exceeded"), "too long for this model", 1),
    "llama.cpp's context": (Failure(400, "request exceeds the available context size"), "too long for this model", 1),
    "context in mid-reply": (Failure(500, "Context size has been exceeded."), "too long for this model", 1),
    "broken stream": (Raw("data: ", "text/event-stream", breaks=True), "could not be reached", 3),
    "web page": (Raw("<html>Sign in, sk-test-secret</html>"), "did not answer as a language model does", 2),
    "empty": (Text(""), "reply was empty", 3),
    "cut off": (Call("propose_plan", '{"title": "Cut o', "length"), "was cut off", 1),
    "filtered": (Text("", "content_filter"), "content filter", 1),
    "prose": (Text("I have created the table! \0 sk-test-secret"), "could not be read", 3),
    "not JSON": (Call("propose_plan", "[" * 3000), "could not be read", 3),
    "unknown operation": (plan({"action": "publish"}), "could not be read", 3),
    "unknown tool": (Call("publish", {}), "could not be read", 3),
}


@pytest.mark.slow
def test_each_failure_is_explained_and_recorded_and_shows_no_key(chat, language_model, caplog):
    caplog.set_level(logging.INFO)
    found = {}
    for name, (reply, words, calls) in FAILURES.items():
        language_model.say(*[reply] * calls)
        chat.conversation_id = None
        run, end = chat.finish("Add a due date")
        found[name] = (
            end["outcome"],
            words if words in end["summary"] and "{" not in end["summary"] else end["summary"],
            len(chat.history(run, "ModelCall")),
        )
        while not language_model.script.empty():
            language_model.script.get()
    assert found == {name: ("FAILED", words, calls) for name, (_, words, calls) in FAILURES.items()}
    stored = [list(model.objects.values()) for model in (HistoryRecord, Message, Run, ChunkRow, NestedOperation)]
    assert "sk-test-secret" not in f"{stored} {caplog.text}"
    assert language_model.headers[0]["authorization"] == "Bearer sk-test-secret"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (ModelHTTPError(400, "m", {"message": "No good", "type": "invalid"}), "HTTP 400: No good"),
        (ModelHTTPError(529, "m", {"type": "error", "error": {"message": "Overloaded"}}), "HTTP 529: Overloaded"),
        (ModelHTTPError(400, "m", '[{"error": {"code": 400, "message": "Bad key"}}]'), "HTTP 400: Bad key"),
        (ModelHTTPError(422, "m", {"detail": [{"loc": ["body"], "msg": "Too short"}]}), "HTTP 422: Too short"),
        (ModelHTTPError(502, "m", "<html><h1>Bad gateway</h1></html>"), "HTTP 502."),
        (ModelHTTPError(500, "m", {"code": 7}), "HTTP 500."),
        (ModelHTTPError(400, "m", {"error": "Exceeds the context size"}), "HTTP 400: Exceeds the context size"),
        (ModelAPIError("m", "Stream failed: {'code': 7}"), "Stream failed"),
    ],
)
def test_a_cause_is_the_providers_sentence_and_never_its_structure(error, cause):
    assert str(explain(classified(error))).endswith(f"Cause: {cause}")


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_asks(chat, language_model, monkeypatch):
    waits = []
    monkeypatch.setattr(Connection, "wait", lambda self, seconds: waits.append((seconds, len(language_model.requests))))
    language_model.say(Failure(429, "Slow down", retry_after="7"), Call("answer", {"text": "At last."}))
    assert (chat.finish("Hello")[1]["summary"], waits) == ("At last.", [(7, 1)])


def test_a_server_that_is_down_and_a_bad_model_name_are_explained(chat, language_model, settings):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        settings.DYNMODEL = {"LLM": "any", "LLM_BASE_URL": f"http://127.0.0.1:{unused.getsockname()[1]}/v1"}
        assert "could not be reached" in chat.finish("Hello")[1]["summary"]
    settings.DYNMODEL = {"LLM": "nosuchprovider:model"}
    assert "not set up properly" in chat.finish("Hello")[1]["summary"]


@pytest.mark.parametrize("events", [0, 2], ids=["silent", "stalled"])
def test_a_model_that_never_finishes_times_the_run_out(chat, language_model, settings, events):
    settings.DYNMODEL = {**settings.DYNMODEL, "PLANNING_TIMEOUT_SECONDS": 0.5}
    language_model.say(Held(Call("answer", {"text": "Never heard of again"}), events))
    end = chat.finish("Hello")[1]
    assert (end["outcome"], "DYNMODEL_PLANNING_TIMEOUT_SECONDS" in end["summary"]) == ("TIMED_OUT", True)
