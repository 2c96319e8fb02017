from collections import Counter

import pytest
from django.db import transaction
from django.utils import timezone
from pydantic_ai import Agent, ModelResponse, ModelRetry, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from agent.graph.models import Run
from tests.support.agents import WAIT, answer, operations, streamed


def call_all(messages, info):
    if len(messages) == 1:
        return ModelResponse([ToolCallPart(each.name, {}) for each in info.function_tools])
    return ModelResponse([TextPart(" | ".join(str(part.content) for part in messages[-1].parts))])


@pytest.mark.parametrize("is_from_first_release", [False, True])
def test_a_completed_tool_does_not_run_again(lab, bookings, is_from_first_release):
    lab.declare_agent_object("model", FunctionModel(call_all), stream=False)
    calls = Counter()

    def work(node):
        def book() -> dict:
            calls["book"] += 1
            node.stream_chunk("booked")
            node.record_nested_op("OTHER", 1, 2, {})
            node.result("from the tool")
            return {"number": node.records("Booking").create({"number": "A"})["number"]}

        async def refuse() -> str:
            calls["refuse"] += 1
            raise ModelRetry("Not so.")

        def ask() -> str:
            calls["ask"] += 1
            node.records("Booking").create({"number": str(timezone.now())})
            return node.get_human_input("Sure?")

        node.stream_chunk(Agent(node.get_agent_object("model"), tools=[book, refuse, ask]).run_sync("Go").output)
        node.get_human_input("Done?")
        node.record_nested_op("OTHER", 3, 4, {})

    client = lab.agent(work)
    with transaction.atomic():
        run_id = client.start()
        Run.objects.update(journals_tools=not is_from_first_release)
    answer(client, run_id, "Sure")
    answer(client, run_id, "Done")
    assert client.result(run_id, max_wait=WAIT) == "from the tool"
    assert streamed(client, run_id) == ["booked", "{'number': 'A'} | Not so. | Sure"]
    assert list(calls.values()) == ([3, 3, 3] if is_from_first_release else [1, 1, 2])
    assert (bookings.query().count, len(operations(client, run_id, "OTHER"))) == (2, 2)


def test_the_tools_of_a_declared_agent_are_not_repeated_by_a_retry(lab, worker):
    calls = Counter()

    def charge() -> str:
        calls["charge"] += 1
        return "paid"

    def mail() -> str:
        calls["mail"] += 1
        if calls["mail"] == 1:
            raise OSError("No mail server")
        return "sent"

    lab.declare_agent_object("agent", Agent(FunctionModel(call_all), tools=[charge, mail]))
    client = lab.agent(lambda node: node.result(node.get_agent_object("agent").run_sync("Go").output), retries=1)
    assert (client.invoke(max_wait=WAIT), calls) == ("paid | sent", {"charge": 1, "mail": 2})
