"""What real providers do, each played by the scripted server in that provider's words."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from pydantic_ai.providers import infer_provider_class

from agent.builder.planners.interface import Answer, PlannerError, PlanningRequest, Proposal, RequestContext
from agent.builder.planners.language_model import LanguageModelPlanner, packages
from agent.graph.detached import DetachedNode
from dynmodel.conf import get_settings, read_settings
from dynmodel.schema import Document
from tests.support.language_model import Call, Failure, Raw, Text, plan
from tests.support.model import add

# The names of real models choose their profiles, and may be retired.
pytestmark = pytest.mark.filterwarnings("ignore::pydantic_ai.exceptions.DeprecatedModelWarning")

NO_ROWS = SimpleNamespace(record_counts=lambda entities: {})
YES = Call("answer", {"text": "Yes."})
YES_AS_TEXT = Text('{"reply": "answer", "text": "Yes."}')
ADDRESSES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_BASE_URL")


@pytest.fixture
def ask(language_model, settings, monkeypatch):
    """The planner's reply or the text of its error. A name with a colon is spoken to in its provider's protocol."""
    for name in ADDRESSES:
        monkeypatch.setenv(name, language_model.url)

    def send(*replies, llm="scripted", text="Hello", **more):
        address = None if ":" in llm else f"{language_model.url}/v1"
        settings.DYNMODEL = {"llm": llm, "llm_base_url": address, "llm_api_key": "sk-test-secret", **more}
        language_model.say(*replies)
        request = PlanningRequest(text=text, document=Document(), rows=NO_ROWS, context=RequestContext())
        try:
            return LanguageModelPlanner(get_settings()).reply(request, DetachedNode())
        except PlannerError as error:
            return str(error)

    return send


@pytest.mark.parametrize(("llm", "tokens"), [("scripted", 4096), ("scripted", 2050), ("ollama:qwen3", 4095)])
def test_a_reply_to_a_prompt_that_was_cut_is_refused_and_the_setting_is_named(ask, language_model, llm, tokens):
    said = ask(replace(YES, input_tokens=tokens), llm=llm)
    assert ("OLLAMA_CONTEXT_LENGTH" in said, f"{tokens:,} tokens" in said, len(language_model.requests)) == (
        True,
        True,
        1,
    )


def test_a_context_of_an_unusual_size_is_noticed_too(ask):
    assert "OLLAMA_CONTEXT_LENGTH" in ask(replace(YES, input_tokens=5000), text="Add a date. " * 3000)


@pytest.mark.parametrize("tokens", [0, 40, 3300, 16_384], ids=["none", "cached", "no $defs", "whole"])
def test_other_token_counts_are_not_taken_for_a_cut(ask, tokens):
    assert ask(replace(YES, input_tokens=tokens)) == Answer(text="Yes.")


def in_stream(**error):
    return Raw(f"event: error\ndata: {json.dumps({'error': error})}\n\n", "text/event-stream")


GROQ = {"type": "invalid_request_error", "code": "tool_use_failed", "failed_generation": "", "status_code": 400}
NO_TOOLS = {
    "a template without $defs": plan({"op": "add_field", "table": "Order"}),
    "OpenRouter": Failure(404, "No endpoints found that support tool use.", 404),
    "OpenRouter's tool_choice": Failure(404, "No endpoints found that support the provided 'tool_choice' value.", 404),
    "Groq": in_stream(message="Failed to call a function. Please adjust your prompt.", **GROQ),
    "a server's own fault": Failure(500, "This model does not support tools"),
    "a gateway": Failure(400, "The upstream provider found the schema invalid"),
}


@pytest.mark.parametrize("first", NO_TOOLS.values(), ids=NO_TOOLS)
def test_after_one_failure_of_tools_the_schema_is_in_the_prompt_and_the_reply_still_streams(ask, language_model, first):
    assert ask(first, YES_AS_TEXT) == Answer(text="Yes.")
    _, second = language_model.requests
    assert ("tools" in second, second["stream"], "$defs" in second["messages"][0]["content"]) == (False, True, True)


def test_a_server_that_refuses_streams_keeps_its_tools(ask, language_model):
    assert ask(Failure(400, "Unknown parameter: 'stream_options'"), YES) == Answer(text="Yes.")
    assert ("tools" in language_model.requests[1], language_model.requests[1].get("stream", False)) == (True, False)


CLAUDE = "anthropic:claude-sonnet-5-5"


@pytest.mark.slow
def test_claude_is_asked_to_call_a_tool_and_its_prose_is_an_answer(ask, language_model):
    assert ask(Text("Orders have a total, as in {total}."), llm=CLAUDE) == Answer(
        text="Orders have a total, as in {total}."
    )
    (request,) = language_model.requests
    assert request["tool_choice"]["type"] == "auto"
    assert "calling exactly one tool" in request["system"][-1]["text"]
    assert request["max_tokens"] >= 16_000


def test_a_plan_that_claude_writes_as_text_is_not_taken_for_an_answer(ask):
    steps = plan(add("Order", "due", "date")).arguments
    whole = Text(json.dumps({"reply": "propose_plan", **steps}))
    assert isinstance(ask(Text(f"Here it is: {json.dumps(steps)}"), whole, llm=CLAUDE), Proposal)


def test_only_the_fixed_part_is_cached_and_openai_is_asked_not_to_store(ask, language_model):
    for llm in (CLAUDE, "openai:gpt-5", "openai-chat:gpt-5", "scripted"):
        assert ask(YES, llm=llm) == Answer(text="Yes.")
    claude, responses, chat, other = language_model.requests
    assert ("cache_control" in claude["system"][-1], "cache_control" in json.dumps(claude["messages"])) == (True, False)
    assert (responses["store"], chat["store"], "store" in other) == (False, False, False)


@pytest.mark.parametrize(
    ("llm", "sent"),
    [
        ("scripted", ['"max_tokens": 9000', '"reasoning_effort": "low"']),
        ("gpt-5", ['"max_completion_tokens": 9000', '"reasoning_effort": "low"']),
        ("openai:gpt-5", ['"max_output_tokens": 9000', '"effort": "low"', '"store": true']),
        (CLAUDE, ['"max_tokens": 9000', '"effort": "low"']),
        ("google:gemini-3-pro-preview", ['"maxOutputTokens": 9000', '"LOW"']),
    ],
)
def test_the_output_limit_and_the_effort_reach_each_provider(ask, language_model, llm, sent):
    given = '{"max_tokens": 9000, "thinking": "low", "openai_store": true}'
    assert ask(YES, llm=llm, llm_settings=given) == Answer(text="Yes.")
    assert [each for each in sent if each not in json.dumps(language_model.requests[0])] == []


@pytest.mark.parametrize(
    "given", ["{", "[1]", '{"max_tokens": "many"}', '{"thinking": "hard"}', '{"extra_headers": 1}']
)
def test_bad_model_settings_stop_the_start(monkeypatch, given):
    monkeypatch.setenv("DYNMODEL_LLM_SETTINGS", given)
    with pytest.raises(ImproperlyConfigured, match="DYNMODEL_LLM_SETTINGS"):
        read_settings({})


def test_a_setting_that_would_be_ignored_is_refused(ask, language_model):
    assert "Did you mean thinking?" in ask(llm_settings={"reasoning_effort": "low"})
    assert "Did you mean max_tokens?" in ask(llm_settings={"max_output_tokens": 5})
    assert language_model.requests == []


def test_a_key_in_an_extra_header_is_blanked(ask):
    headers = {"extra_headers": {"Proxy-Authorization": "Bearer of-the-gateway"}}
    assert ask(Failure(401, "Bad of-the-gateway"), llm_settings=headers).endswith("Bad [key]")


@pytest.mark.parametrize("end", ["", "/", "/chat/completions"])
def test_the_query_of_a_base_url_stays_at_the_end(ask, language_model, end):
    address = f"{language_model.url}/openai/deployments/mine{end}?api-version=2024-10-21"
    assert ask(Call("answer", {"text": "On 2024-10-21."}), llm_base_url=address) == Answer(text="On 2024-10-21.")
    assert language_model.paths == ["/openai/deployments/mine/chat/completions?api-version=2024-10-21"]
    assert language_model.headers[0]["api-key"] == "sk-test-secret"


def test_openais_key_is_not_sent_to_another_server(ask, language_model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-only-for-openai")
    assert ask(YES, llm_api_key=None) == Answer(text="Yes.")
    assert "sk-only" not in str(language_model.headers)


def test_a_missing_package_is_reported_at_the_start(settings, monkeypatch):
    def hints(**given):
        settings.DYNMODEL = given
        return [each.hint for each in checks.run_checks(tags=["dynmodel_agent"]) if each.id == "dynmodel_agent.W005"]

    monkeypatch.setitem(packages.OPTIONAL_PROVIDERS, "groq", ("not_installed", "groq"))
    assert hints(LLM="groq:llama") == ['Run: pip install "pydantic-ai-slim[groq]"']
    assert hints(LLM="groq:llama", LLM_BASE_URL="http://127.0.0.1/v1") == hints(LLM="openai:gpt-5") == hints() == []


@pytest.mark.parametrize("provider", packages.OPTIONAL_PROVIDERS)
def test_the_check_agrees_with_the_library(provider):
    if requirement := packages.missing_requirement(f"{provider}:model"):
        with pytest.raises(ImportError) as raised:
            infer_provider_class(provider)
        assert requirement in str(raised.value)


def gemini_quota(period):
    violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
    details = [{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]}]
    return Failure(
        429, "You exceeded your current quota", 429, more={"status": "RESOURCE_EXHAUSTED", "details": details}
    )


GEMINI, LIMIT = "google:gemini-scripted", "rate_limit_exceeded"
TOO_LARGE = "Request too large for model on tokens per min (TPM): Limit 6000, Requested 9000."
ADVICE = {
    "Gemini's day": (GEMINI, gemini_quota("Day"), "daily limit", 1),
    "Gemini's minute": (GEMINI, gemini_quota("Minute"), "limiting requests", 3),
    "Groq's day": ("scripted", Failure(429, "Rate limit reached on tokens per day (TPD)", LIMIT), "daily limit", 1),
    "OpenAI's size": ("openai:gpt-5", Failure(429, TOO_LARGE, LIMIT), "waiting will not help", 1),
    "Groq's size": ("scripted", Failure(413, TOO_LARGE, LIMIT), "waiting will not help", 1),
    "OpenAI's region": ("openai:gpt-5", Failure(403, "Country, region, or territory not supported"), "country or", 1),
    "Gemini's region": (GEMINI, Failure(400, "User location is not supported for the API use.", 400), "country or", 1),
    "a bare 403": (CLAUDE, Failure(403, "Request not allowed"), "denied access", 1),
    "a 403 about the key": (GEMINI, Failure(403, "Your API key was reported as leaked.", 403), "the API key", 1),
    "a model named for tools": ("scripted", Failure(404, "model 'llama3-tool-use' not found"), "does not know", 1),
}


@pytest.mark.parametrize(("llm", "failure", "words", "calls"), ADVICE.values(), ids=ADVICE)
def test_the_advice_fits_the_failure_and_only_what_may_pass_is_retried(ask, language_model, llm, failure, words, calls):
    advice, _, cause = ask(*[failure] * 3, llm=llm).partition("Cause:")
    assert (words in advice, failure.message in cause, len(language_model.requests)) == (True, True, calls), advice
