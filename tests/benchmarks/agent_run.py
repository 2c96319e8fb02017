"""A chain of eight nodes, from its start to its result, beside the same in LangGraph."""

import json
import os
from itertools import pairwise
from typing import TypedDict
from uuid import uuid4

from tests.benchmarks.figures import Figure, in_turns, require, shown, timed
from tests.benchmarks.project import new_project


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


def compare():
    from langgraph.checkpoint.postgres import PostgresSaver

    from agent.graph import AgentClient
    from agent.graph.worker import Worker
    from tests.benchmarks.chain.agents import NODES

    with Worker(), PostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as saver:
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


def measure():
    require("DATABASE_URL")
    with new_project() as project:
        project.env["DYNMODEL_APPS"] = "tests.benchmarks.chain"
        project.command("migrate")
        times = json.loads(project.call(compare))
    for work, (ours, theirs) in (("its trace written", times[:2]), ("its trace also read", times[2:])):
        detail = f"{shown(ours)} against {shown(theirs)}"
        yield Figure(f"A run of 8 nodes, {work}", ours / theirs, "times LangGraph's time", detail, at_most=1.5)
