import asyncio

import pytest
from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from agent.evaluation.subjects import load_subject
from agent.graph import NodeError
from tests.support.agents import WAIT, answer, ended, operations, streamed, waited
from tests.support.language_model import Call, Failure, Held, Text

KEY = "sk-of-an-agent-object"


@pytest.fixture
def builds(lab, scripted_model, worker):
    built = []

    def build():
        built.append(OpenAIChatModel("scripted", provider=OpenAIProvider(f"{scripted_model.url}/v1", KEY)))
        return built[-1]

    lab.declare_agent_object_builder("model", build)
    return built


@pytest.mark.slow
def test_calls_are_traced_streamed_and_not_repeated_when_a_tool_asks_a_person(lab, scripted_model, builds):
    scripted_model.say(Failure(400, f"Bad key {KEY}"), Call("ask", {"question": "Where?"}), Text("It is mild in Oslo."))
    wordings = iter(["Weather?", "Weather, please?"])

    def forecast(node):
        def ask(question: str) -> str:
            return node.get_human_input(question)

        agent = Agent(node.get_agent_object("model"), tools=[ask])
        try:
            agent.run_sync("Doomed")
        except ModelHTTPError as error:
            node.result([error.status_code, agent.run_sync(next(wordings)).output])

    client = lab.agent(forecast)
    assert builds == []
    run_id = client.start()
    answer(client, run_id, "Oslo")
    assert client.result(run_id, max_wait=WAIT) == [400, "It is mild in Oslo."]
    assert (len(scripted_model.requests), len(builds)) == (3, 1)
    assert "".join(streamed(client, run_id)) == "It is mild in Oslo."
    failed, _, _, tool, last = traced = operations(client, run_id)
    assert [each.type for each in traced] == ["MODEL_CALL", "MODEL_CALL", "HUMAN_INPUT", "TOOL_CALL", "MODEL_CALL"]
    [call] = load_subject(run_id).tool_calls
    assert (call.name, call.args, call.result) == ("ask", {"question": "Where?"}, "Oslo")
    assert "Bad key [key]" in failed.info["failure"]
    assert (tool.info["result"], last.info["model"], last.info["total_token_count"] > 0) == ("Oslo", "scripted", True)


def test_a_cancel_keeps_the_partial_reply(lab, scripted_model, builds):
    scripted_model.say(Held(Text("A long reply that never comes to its end."), events=3))
    client = lab.agent(lambda node: Agent(node.get_agent_object("model")).run_sync("Talk"))
    run_id = client.start()
    first = next(iter(client.stream(run_id)))
    client.cancel(run_id)
    assert (ended(client, run_id).status, streamed(client, run_id)[0]) == ("CANCELLED", first.value)
    assert first.value[0] == "A"


def test_concurrent_calls_of_an_async_node_each_get_their_own_reply_back(lab, worker):
    asked = []

    async def echo(messages, info):
        asked.append(messages[-1].instructions + messages[-1].parts[-1].content)
        return ModelResponse([TextPart(asked[-1].upper())])

    lab.declare_agent_object("agent", Agent(FunctionModel(echo)))

    async def chain(agent, word):
        return "".join([(await agent.run("x", instructions=word)).output for _ in range(2)])

    async def both(node):
        replies = await asyncio.gather(*(chain(node.get_agent_object("agent"), word) for word in "ab"))
        node.result([*replies, node.get_human_input("Well?")])

    client = lab.agent(both)
    run_id = waited(client, client.start()).run_id
    answer(client, run_id, "yes")
    assert (client.result(run_id, max_wait=WAIT), len(asked)) == (["AXAX", "BXBX", "yes"], 4)


@pytest.mark.slow
def test_a_fork_of_a_failed_step_repeats_neither_a_model_call_nor_a_tool(lab, scripted_model, builds):
    scripted_model.say(Call("ask", {"question": "Where?"}), Text("It is mild in Oslo."))
    answered, broken = [], [True]

    def forecast(node):
        def ask(question: str) -> str:
            answered.append(node.get_human_input(question))
            return answered[-1]

        said = Agent(node.get_agent_object("model"), tools=[ask]).run_sync("Weather?").output
        if broken:
            raise NodeError("No.")
        node.result(said)

    client = lab.agent(forecast)
    answer(client, run_id := client.start(), "Oslo")
    assert ended(client, run_id).status == "FAILED"
    broken.clear()
    fork = client.fork(run_id, client.trace(run_id).results[0].id)
    assert client.result(fork, max_wait=WAIT) == "It is mild in Oslo."
    assert (len(scripted_model.requests), answered) == (2, ["Oslo"])
