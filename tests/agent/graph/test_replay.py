"""What is and is not done again when a node runs again: after a wait, a retry, a crash or a deploy."""

import json
import threading
from collections import Counter
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from agent.graph import get_store, registry
from agent.graph.engine import recovery
from agent.graph.models import Task
from agent.graph.replay.exceptions import freeze, thaw
from agent.service import AgentRequestError
from tests.support.agents import WAIT, answer, ended, operations, streamed, waited


@pytest.fixture
def calls(lab, worker):
    lab.declare_key_value_store("$$counts", str, int)
    return Counter()


def count(node, key="key"):
    return node.get_store("$$counts").update(key, lambda count: (count or 0) + 1)


class RefusedError(Exception):
    def __init__(self, status):
        super().__init__(f"Status {status}")
        self.status = status


def test_after_a_wait_nothing_recorded_is_repeated(lab, calls):
    def refuse():
        calls["refuse"] += 1
        raise RefusedError(402)

    def busy(node, order):
        calls["node"] += 1
        node.stream_chunk("before")
        node.record_nested_op("DB_READ", 1, 2, {})
        ticket = node.once("ticket", lambda: [calls.update(["ticket"]), node.stream_chunk("inside"), count(node)][2])
        try:
            node.once("pay", refuse)
        except RefusedError as error:
            refusal = [str(error), error.status]
        answers = [node.get_human_input(f"{key}?") for key in order]
        node.result([ticket, count(node), refusal, answers])

    client = lab.agent(busy)
    # PostgreSQL's jsonb would hand these keys back the other way round.
    run_id = client.start({"longer": 1, "a": 2})
    assert [answer(client, run_id, text).prompt for text in "xy"] == ["longer?", "a?"]
    assert client.result(run_id, max_wait=WAIT) == [1, 2, ["Status 402", 402], ["x", "y"]]
    assert (calls, streamed(client, run_id)) == ({"node": 3, "ticket": 1, "refuse": 1}, ["before", "inside"])
    assert Counter(each.type for each in operations(client, run_id)) == {
        "DB_READ": 1,
        "STORE_WRITE": 2,
        "HUMAN_INPUT": 2,
    }


def test_a_retry_resets_the_stream_repeats_no_write_and_tries_again_what_failed(lab, calls):
    def flaky():
        calls["flaky"] += 1
        if calls["flaky"] == 1:
            raise OSError("Down.")

    def unlucky(node):
        calls["node"] += 1
        node.stream_chunk(f"try {calls['node']}")
        node.once("steady", lambda: [calls.update(["steady"]), node.stream_chunk("steady")])
        number = count(node)
        node.when_done(lambda: calls.update(["done"]))
        try:
            node.once("flaky", flaky)
        except OSError:
            count(node, "failures")
            raise
        if not node.get_store("$$counts").contains("ready"):
            get_store("$$counts").put("ready", 1)
            raise OSError("Not ready.")
        node.result(number)

    client = lab.agent(unlucky, retries=2)
    run_id = client.start()
    assert client.result(run_id, max_wait=WAIT) == 1
    assert calls == {"node": 3, "steady": 1, "flaky": 2, "done": 1}
    assert [get_store("$$counts").get(key) for key in ("key", "failures")] == [1, 1]
    assert streamed(client, run_id) == [
        "try 1",
        "steady",
        ("reset", 1),
        "try 2",
        "steady",
        ("reset", 4),
        "try 3",
        "steady",
    ]


def test_after_a_takeover_the_old_attempt_writes_nothing_and_only_differing_chunks_are_reset(lab, calls):
    entered, release, has_left = threading.Event(), threading.Event(), threading.Event()

    def outside(node):
        calls["outside"] += 1
        mine = calls["outside"]
        count(node)
        node.stream_chunk(f"reply {mine}")
        if mine == 1:
            entered.set()
            release.wait(60)
            try:
                count(node, "late")
            finally:
                has_left.set()
        return mine

    def slow(node):
        node.stream_chunk("same")
        node.result(node.once("outside", lambda: outside(node)))

    client = lab.agent(slow)
    run_id = client.start()
    assert entered.wait(60)
    recovery.requeue(Task.objects.all())
    release.set()
    assert (has_left.wait(60), client.result(run_id, max_wait=WAIT)) == (True, 2)
    assert streamed(client, run_id) == ["same", "reply 1", ("reset", 2), "reply 2"]
    assert [get_store("$$counts").get(key) for key in ("key", "late")] == [1, None]


def test_a_deploy_that_changes_a_waiting_nodes_path_fails_the_run_before_it_writes(lab, calls):
    deploys = {
        "another question": lambda node: [count(node), node.get_human_input("Size?")],
        "another key": lambda node: count(node, "other"),
        "less": lambda node: node.result(node.get_human_input("Colour?")),
    }

    def changing(node, name):
        if calls["deployed"]:
            return deploys[name](node)
        return [count(node), node.get_human_input("Colour?")]

    client = lab.agent(changing)
    runs = [waited(client, client.start(name)).run_id for name in deploys]
    calls["deployed"] = 1
    for run_id in runs:
        answer(client, run_id, "red")
        assert ended(client, run_id).error_code == "REPLAY_DIVERGED"
    assert "without get_human_input('Colour?')" in client.state(runs[0]).error
    assert not get_store("$$counts").contains("other")


def test_a_question_with_a_key_survives_rewording_and_a_removed_agent_fails_visibly(lab, calls):
    client = lab.agent(lambda node: node.result(node.get_human_input(f"Wording {calls['deploys']}", key="it")), "asker")
    first, second = (waited(client, client.start()).run_id for _ in range(2))
    calls["deploys"] += 1
    answer(client, first, "kept")
    assert client.result(first, max_wait=WAIT) == "kept"
    del registry.agents["asker"]
    answer(client, second, "lost")
    assert ended(client, second).error_code == "NODE_REMOVED"


def test_a_retry_skips_only_what_it_repeats_exactly_and_starts_a_failed_subagent_anew(lab, calls):
    def child(node, text):
        calls[text] += 1
        assert text != "flaky" or calls[text] > 1
        node.result(text)

    def parent(node):
        store, children, is_retry = node.get_store("$$counts"), node.get_agent_client("child"), calls["flaky"]
        store.put("state", 2 if is_retry else 1)
        store.update("sum", (lambda total: total + 100) if is_retry else (lambda total: 1))
        node.result([children.invoke(text) for text in ("same", "fallback" if is_retry else "primary", "flaky")])

    lab.agent(child)
    assert lab.agent(parent, retries=1).invoke(max_wait=WAIT) == ["same", "fallback", "flaky"]
    assert calls == {"same": 1, "primary": 1, "fallback": 1, "flaky": 2}
    assert [get_store("$$counts").get(key) for key in ("state", "sum")] == [2, 101]


def test_subagents_that_a_replay_starts_in_another_order_keep_their_own_results(lab, calls):
    def parent(node):
        calls["node"] += 1
        children = node.get_agent_client("upper")
        runs = {word: children.start(word) for word in ("ab" if calls["node"] == 1 else "ba")}
        node.get_human_input("Go on?")
        node.result({word: children.result(run_id) for word, run_id in runs.items()})

    lab.agent(lambda node, word: node.result(word.upper()), "upper")
    client = lab.agent(parent)
    answer(client, run_id := client.start(), "yes")
    assert client.result(run_id, max_wait=WAIT) == {"a": "A", "b": "B"}


@pytest.mark.parametrize(
    ("fail", "seen"),
    [
        (lambda: TypeAdapter(int).validate_python("x"), lambda error: error.errors()[0]["msg"]),
        (lambda: Path("/no/such/file").read_text(), lambda error: (str(error), error.filename)),
        (lambda: b"\xff".decode(), str),
        (lambda: {}["key"], str),
        (lambda: json.loads("{"), lambda error: (str(error), error.pos)),
    ],
)
def test_a_recorded_exception_comes_back_as_it_was(fail, seen):
    with pytest.raises(Exception) as raised:  # noqa: PT011
        fail()
    again = thaw(json.loads(json.dumps(freeze(raised.value))))
    assert (type(again), seen(again)) == (raised.type, seen(raised.value))


def test_an_exception_that_an_earlier_release_recorded_comes_back_though_its_module_has_moved():
    classes = [["agent.builder.values", "AgentRequestError"], ["dynmodel.errors", "DynmodelError"]]
    assert type(thaw({"classes": classes, "args": ["Busy."], "attributes": {}})) is AgentRequestError
