import logging

import pytest
from django.apps import apps
from pydantic_ai import Agent
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support.agents import ended, operations
from tests.support.language_model import Failure


@pytest.mark.parametrize("kind", ["alone", "fallback"])
def test_a_key_that_an_error_quotes_is_neither_stored_nor_logged(lab, scripted_model, worker, caplog, kind):
    caplog.set_level(logging.INFO)
    first, second = f"quoted-{kind}-one", f"quoted-{kind}-two"
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(f"{scripted_model.url}/v1", first))
    if kind == "fallback":
        google = GoogleModel("scripted", provider=GoogleProvider(api_key=second, base_url=scripted_model.url))
        model = FallbackModel(WrapperModel(model), FallbackModel(google))
    lab.declare_agent_object("model", model)
    scripted_model.say(*[Failure(401, f"Bad key {key}", 401) for key in (first, second)][: 1 + (kind == "fallback")])

    def talk(node):
        try:
            Agent(node.get_agent_object("model")).run_sync("Hello")
        finally:
            stored.append(everything())

    def everything():
        return [list(each.objects.values()) for each in apps.get_app_config("dynmodel_agent").get_models()]

    stored = []
    client = lab.agent(talk)
    run_id = client.start()
    assert ended(client, run_id).status == "FAILED"
    assert operations(client, run_id)[0].info["failure"]
    assert "Bad key [key]" in caplog.text
    assert "quoted-" not in f"{stored} {everything()} {caplog.text}"
