"""A fork goes on from one step of an earlier run, and repeats nothing that came before."""

from datetime import timedelta
from uuid import uuid4

import pytest

from agent.graph import AgentClient, ForkRefusedError, NodeError, get_store
from agent.graph.analytics import Analytics
from agent.graph.isolation import in_experiment
from agent.graph.models import Run
from dynmodel.errors import InvalidArgumentError
from tests.support.agents import WAIT, answer, ended, operations, waited
from tests.support.server import eventually


def step_of(client, run_id, node, *args):
    steps = client.trace(run_id, size=200).results
    return next(each.id for each in steps if each.node == node and (not args or each.args == list(args)))


def count(node, key):
    return node.get_store("$$counts").update(key, lambda old: (old or 0) + 1)


@pytest.fixture
def counts(lab, worker):
    lab.declare_key_value_store("$$counts", str, int)
    return get_store("$$counts").get


def test_a_failed_run_is_finished_with_its_answers_and_writes(lab, counts):
    agent, broken = lab.new_agent("pay"), [True]

    @agent.node("approve", to=["pay"])
    def approve(node, amount: int):
        count(node, "approve")
        node.emit("pay", amount, node.get_human_input("Pay?"))

    @agent.node("pay")
    def pay(node, amount: int, word):
        count(node, "pay")
        account = node.get_human_input("From where?", key="account")
        node.stream_chunk(account)
        node.result([amount, word, account, node.once("bank", lambda: 1 // (not broken))])

    client = AgentClient("pay")
    source = client.start(5, metadata={"team": "north"})
    answer(client, source, "yes")
    answer(client, source, "cash")
    assert ended(client, source).status == "FAILED"
    last = step_of(client, source, "pay")
    again = ended(client, client.fork(source, last, args=[5, "yes"]))
    assert (again.status, again.fork.edited, again.fork.run_id, again.fork.step_id) == ("FAILED", False, source, last)

    broken.clear()
    Run.objects.filter(id=source).delete()
    fork = client.fork(again.run_id, step_of(client, again.run_id, "pay"))
    assert client.result(fork, max_wait=WAIT) == [5, "yes", "cash", 1]
    assert (counts("approve"), counts("pay"), [each.value for each in client.stream(fork)]) == (1, 1, ["cash"])
    first = step_of(client, again.run_id, "approve")
    assert [each.taken_over_from for each in client.trace(fork).results] == [first, None]
    assert [each.info["answer"] for each in operations(client, fork, "HUMAN_INPUT")] == ["yes", "cash"]
    assert client.runs(metadata={"team": "north"}).count == 2

    # With other arguments, and for a step that had finished, its own question is asked again.
    for run_id, args in ((again.run_id, [6, "yes"]), (fork, None)):
        new = client.fork(run_id, step_of(client, run_id, "pay"), args=args)
        assert answer(client, new, "card").prompt == "From where?"
        assert client.result(new, max_wait=WAIT) == [6 if args else 5, "yes", "card", 1]
        assert (client.state(new).fork.edited, client.state(new).fork.keeps_answers) == (bool(args), True)
    edited = waited(client, client.fork(fork, step_of(client, fork, "approve"), args=[7]))
    assert (edited.args, edited.pending_inputs[0].prompt, edited.fork.keeps_answers) == ([7], "Pay?", False)
    for step_id, args in ((uuid4(), None), (last, None), (step_of(client, fork, "pay"), ["much", "yes"])):
        with pytest.raises(InvalidArgumentError):
            client.fork(fork, step_id, args=args)


@pytest.mark.slow
def test_aggregations_gather_the_kept_branches_with_the_new(lab, counts):
    agent, broken = lab.new_agent("nested"), {4}

    @agent.node("rows", to=["row"])
    def rows(node):
        for each in ([1, 2], [3, 4]):
            node.emit("row", each)
        return "label"

    @agent.node("row", to=["cell"])
    def row(node, numbers):
        for number in numbers:
            node.emit("cell", number)

    @agent.node("cell", to=["total"])
    def cell(node, number):
        count(node, str(number))
        if number in broken:
            node.get_human_input("Fail now?")
            raise NodeError("No.")
        node.emit("total", number)

    agent.aggregation("total", of="row", using="sum", to=["all"])(lambda node, total: node.emit("all", total))
    agent.aggregation("all", of="rows")(lambda node, totals, label: node.result([label, totals]))
    client = AgentClient("nested")

    def forked(run_id, *step, args=None):
        new = client.fork(run_id, step_of(client, run_id, *step), args=args)
        return new, client.result(new, max_wait=WAIT)

    source = client.start()
    eventually(lambda: client.state(source).status == "WAITING")
    with pytest.raises(ForkRefusedError, match="Other branches"):
        forked(source, "cell", 1)
    answer(client, source, "yes")
    ended(client, source)
    with pytest.raises(ForkRefusedError, match="gathers steps"):
        forked(source, "all")
    broken.clear()
    # The branch that failed goes on too.
    fork, result = forked(source, "cell", 1, args=[10])
    assert (result, [counts(key) for key in ("1", "2", "3", "4", "10")]) == (["label", [12, 7]], [1] * 5)
    assert forked(fork, "row", [3, 4], args=[[5]])[1] == ["label", [12, 5]]
    assert forked(fork, "total", 7, args=[0])[1] == ["label", [12, 0]]
    later, result = forked(fork, "all")
    assert (result, counts("2"), client.state(later).fork.edited) == (["label", [12, 7]], 1, True)


def test_a_result_that_was_taken_over_stands_and_a_step_limit_loses_no_emit(lab, counts):
    agent = lab.new_agent("race", max_steps=3)
    agent.node("split", to=["side", "ask"])(lambda node: [node.emit("side"), node.emit("ask")])
    agent.node("side")(lambda node: count(node, "side"))
    agent.node("ask", to=["end"])(lambda node: node.emit("end", node.get_human_input("Well?")))
    agent.node("end")(lambda node, word: node.result(word))
    client = AgentClient("race")
    source = client.start()
    eventually(lambda: client.state(source).status == "WAITING")
    answer(client, source, "yes")
    assert ended(client, source).error_code == "STEP_LIMIT"
    agent.max_steps = 4
    fork = client.fork(source, step_of(client, source, "ask"))
    assert client.result(fork, max_wait=WAIT) == "yes"
    assert client.result(client.fork(fork, step_of(client, fork, "side")), max_wait=WAIT) == "yes"
    assert counts("side") == 2


@pytest.mark.slow
def test_subagents_go_on_where_they_stopped(lab, counts):
    agent, broken = lab.new_agent("parent"), [True]

    def child(node, name):
        count(node, name)
        word = node.get_human_input("Sure?") if name == "asks" else name
        if broken and name == "asks":
            raise NodeError("No.")
        node.result(word)

    @agent.node("first", to=["second"])
    def first(node):
        node.emit("second", node.get_agent_client("child").start("early"))

    @agent.node("second")
    def second(node, early):
        children = node.get_agent_client("child")
        node.result([children.result(early), children.invoke("plain"), children.invoke("asks")])

    children, client = lab.agent(child), AgentClient("parent")
    run_id = client.start()
    asker = answer(client, run_id, "yes").run_id
    for _ in range(2):
        assert ended(client, run_id).status == "FAILED"
        last, run_id = run_id, client.fork(run_id, step_of(client, run_id, "second"))
    ended(client, run_id)
    broken.clear()
    fork = client.fork(last, step_of(client, last, "second"))
    assert client.result(fork, max_wait=WAIT) == ["early", "plain", "yes"]
    assert [counts(key) for key in ("early", "plain", "asks")] == [1, 1, 1]
    calls = operations(client, fork, "AGENT_CALL")
    assert [children.state(each.info["run_id"]).parent_run_id for each in calls] == [fork] * 3
    since = client.state(fork).started_at - timedelta(days=1)
    assert Analytics(since, "child").by_agent()[0]["runs"] == 3 + 3
    alone = children.fork(asker, step_of(children, asker, "only"))
    assert (children.result(alone, max_wait=WAIT), children.state(alone).parent_run_id) == ("yes", None)


def test_an_unanswered_question_is_asked_again_and_some_runs_cannot_be_forked(lab, worker):
    limits = [timedelta(0)]
    client = lab.agent(lambda node: node.result(node.get_human_input("Well?", timeout=limits[0])), "ask")
    source = client.start()
    assert ended(client, source).error_code == "INPUT_TIMED_OUT"
    limits[0] = None
    fork = client.fork(source, step_of(client, source, "only"))
    answer(client, fork, "late")
    assert client.result(fork, max_wait=WAIT) == "late"

    lab.new_agent("own", managed=True).node("only")(lambda node: node.result(node.get_agent_client("ask").start()))
    own = AgentClient("own")
    managed = ended(own, own.start())
    with in_experiment(uuid4()):
        trial = client.start()
    for each, run_id, cause in (
        (own, managed.run_id, "managed"),
        (client, managed.result, "managed"),
        (client, trial, "experiment"),
    ):
        with pytest.raises(ForkRefusedError, match=cause):
            each.fork(run_id, step_of(each, run_id, "only"))
