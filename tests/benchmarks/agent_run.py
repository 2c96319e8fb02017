"""A chain of eight nodes, from its start to its result, beside the same in LangGraph."""

import json
import math
import os
from contextlib import nullcontext
from itertools import pairwise
from typing import TypedDict
from uuid import uuid4

from tests.benchmarks.figures import Figure, in_turns, require, shown, timed
from tests.benchmarks.project import new_project

RUNS = 100


class State(TypedDict):
    total: int


def their_graph(saver, nodes):
    from langgraph.graph import END, START, StateGraph

    graph, names = StateGraph(State), [f"add{number}" for number in range(nodes)]
    for name in names:
        graph.add_node(name, lambda state: {"total": state["total"] + 1})
    for edge in pairwise([START, *names, END]):
        graph.add_edge(*edge)
    return graph.compile(checkpointer=saver)


def compare(is_queued):
    from langgraph.checkpoint.postgres import PostgresSaver

    from agent.graph import AgentClient
    from agent.graph.worker import Worker
    from tests.benchmarks.chain.agents import NODES

    worker = nullcontext() if is_queued else Worker()
    with worker, PostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as saver:
        saver.setup()
        client, graph = AgentClient("chain"), their_graph(saver, NODES)

        def ours(with_trace):
            run_id = client.start(0)
            assert client.result(run_id) == NODES
            assert not with_trace or len(client.trace(run_id).results) == NODES

        def theirs(with_trace):
            config = {"configurable": {"thread_id": str(uuid4())}}
            assert graph.invoke({"total": 0}, config, durability="sync") == {"total": NODES}
            assert not with_trace or len(list(graph.get_state_history(config))) > NODES

        def mean_of_ten(run, with_trace):
            return lambda: timed(lambda: [run(with_trace) for _ in range(10)]) / 10

        turns = [mean_of_ten(run, with_trace) for with_trace in (False, True) for run in (ours, theirs)]
        print(json.dumps(in_turns(*turns, rounds=15)))


def runs_per_second():
    from agent.graph import AgentClient
    from tests.benchmarks.chain.agents import NODES

    client = AgentClient("chain")

    def run_all():
        assert {client.result(run_id) for run_id in [client.start(0) for _ in range(RUNS)]} == {NODES}

    print(RUNS / in_turns(lambda: timed(run_all), rounds=3)[0])


def measure():
    require("DATABASE_URL", "REDIS_URL")
    with new_project() as project:
        project.env["DYNMODEL_APPS"] = "tests.benchmarks.chain"
        project.command("migrate")
        direct = json.loads(project.call(compare, False))
        project.worker()
        queued, rates = json.loads(project.call(compare, True)), [float(project.call(runs_per_second))]
        project.worker()
        rates.append(float(project.call(runs_per_second)))
    for work, (ours, theirs), target in (
        ("its trace written", direct[:2], 1.5),
        ("its trace also read", direct[2:], 1.5),
        ("through the queue to a worker in another process", queued[:2], math.inf),
    ):
        detail = f"{shown(ours)} against {shown(theirs)}"
        yield Figure(f"A run of 8 nodes, {work}", ours / theirs, "times LangGraph's time", detail, at_most=target)
    for workers, rate in zip(("one worker", "two workers"), rates, strict=True):
        yield Figure(f"Runs of 8 nodes with {workers}", rate, "a second", f"{RUNS} at a time")
