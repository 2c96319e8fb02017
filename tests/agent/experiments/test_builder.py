"""The builder takes part in experiments like any agent, with its real graph and a language model for each variant."""

from contextlib import closing

import pytest

from agent import connected_model
from agent.builder.models import Draft
from agent.builder.planners import get_planner
from agent.builder.service_types import AGENT_NAME
from agent.experiments import DatasetClient, compare
from dynmodel.errors import InvalidArgumentError
from tests.agent.experiments.conftest import dataset_of, finished, results
from tests.support.language_model import Call, ScriptedModel, plan
from tests.support.model import change, remove

EVALUATORS = ["meets-expectations", "draft-quality"]


def add(name):
    return plan({"action": "add_attribute", "entity": "Customer", "attribute": {"name": name, "type": "string"}})


@pytest.mark.slow
def test_a_conversation_becomes_an_example_on_which_two_language_models_are_compared(
    shop, chat, service, language_model, root, api
):
    language_model.say(Call("answer", {"text": "Noted."}), add("pager"))
    chat.finish("We call telephones blowers.")
    run, _ = chat.finish("Add one.")
    service.close_conversation_session(conversation_id=run["conversation_id"])
    dataset_of(AGENT_NAME)
    example = DatasetClient(root).add_run("cases", run["run_id"])
    assert (example.args[0]["request"], example.expected) == ("Add one.", {"outcome": "DRAFT_READY"})
    DatasetClient().update("cases", example.id, expected={"attributes": [{"of": "Customer", "name": "blower"}]})
    change(remove("Customer", "email"), confirm=True)

    language_model.say(add("name"), add("blower"), add("pager"))
    variants = [{"name": name, "metadata": {"llm": name}} for name in ("large", "small")]
    experiment = finished(user=root, evaluators=EVALUATORS, variants=variants, parallelism=1)
    assert [each["model"] for each in language_model.requests[2:]] == ["large", "large", "small"]
    assert "We call telephones blowers." in language_model.prompt()
    assert "email" in language_model.prompt()
    assert [(each.passed, each.model_calls) for each in experiment.variants] == [(1, 2), (0, 1)]
    [row] = compare(experiment.id).examples.results
    assert (row.change, row.trials[1].output["outcome"]) == ("REGRESSED", "DRAFT_READY")
    assert "Customer has no attribute with: name blower" in row.trials[1].verdicts[0].explanation
    assert api.json("GET", "conversations/")["count"] == 1
    assert not Draft.objects.filter(session__conversation__in_experiment=False).exists()


@pytest.mark.slow
def test_a_question_and_a_failure_of_the_builder_are_results(shop, worker):
    asks = {"args": ["add notes (text)"], "expected": {"outcome": "NEEDS_INPUT", "says": ["Customer"]}}
    dataset_of(AGENT_NAME, asks, {"args": ["add name (string) to Customer"]})
    trials = results(finished(evaluators=EVALUATORS))
    assert [(each.passed, each.output["outcome"]) for each in trials] == [(True, "NEEDS_INPUT"), (False, "FAILED")]


def test_an_example_that_the_builder_could_not_take_is_refused(database):
    dataset_of(AGENT_NAME)
    for args in ([], [" "], [1], [{"request": "a", "modle": ""}], [{"request": "a", "model": "entities: ["}]):
        with pytest.raises(InvalidArgumentError):
            DatasetClient().add("cases", args=args)


@pytest.mark.parametrize(("llm", "gets_key"), [("anthropic:small", True), ("groq:small", False)])
def test_a_variant_sends_the_key_to_no_other_provider(settings, llm, gets_key):
    settings.DYNMODEL = {"LLM": "anthropic:large", "LLM_API_KEY": "k", "LLM_SETTINGS": {"extra_headers": {"a": "k"}}}
    used = get_planner(llm).settings
    assert (used.llm, bool(used.llm_api_key), bool(used.llm_settings)) == (llm, gets_key, gets_key)


@pytest.mark.slow
def test_a_key_from_the_page_serves_its_providers_variants_and_no_others(
    database, worker, scripted_model, monkeypatch, request
):
    key, names = "sk-typed-on-the-page", [None, "openai-chat:small", "ollama:other"]
    connected_model.connect(connected_model.ConnectedModel(name="openai-chat:large", key=key))
    request.addfinalizer(connected_model.disconnect)
    dataset_of(AGENT_NAME, {"args": ["Hello"]})
    with closing(ScriptedModel()) as other:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{scripted_model.url}/v1")
        monkeypatch.setenv("OLLAMA_BASE_URL", f"{other.url}/v1")
        monkeypatch.setenv("OLLAMA_API_KEY", "its-own")
        scripted_model.say(*[reply := Call("answer", {"text": "Hi."})] * 2)
        other.say(reply)
        experiment = finished(
            variants=[{"name": str(each), "metadata": {"llm": each}} for each in names], parallelism=1
        )
    assert [each.passed for each in experiment.variants] == [1, 1, 1]
    assert [each["model"] for each in scripted_model.requests] == ["large", "small"]
    assert [each["authorization"] for each in scripted_model.headers] == [f"Bearer {key}"] * 2
    assert [each["authorization"] for each in other.headers] == ["Bearer its-own"]
    assert key not in str([other.headers, other.requests, other.paths])
