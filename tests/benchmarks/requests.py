"""The routes of an entity beside the same in release 0.1.0, which kept no history."""

from functools import partial

from tests.benchmarks.figures import Figure, in_turns
from tests.benchmarks.load import requests_per_second
from tests.benchmarks.project import document, new_project, publish
from tests.benchmarks.records import RECORD
from tests.benchmarks.release import VERSION, released_project

ROUTE = "data/Thing0/"
WORK = (
    ("Read one record", "GET", "7/", None, 2.3),
    ("List 200 records", "GET", "?size=200", None, 1.5),
    ("Create one record", "POST", "", RECORD, 1.6),
)


def measure():
    with new_project() as present, released_project() as released:
        clients = [project.client(project.serve()) for project in (present, released)]
        for client in clients:
            publish(client, document(1))
            client.call("POST", ROUTE, {**RECORD, "parent": None}, expect=201)
            for count in (200, 49):
                client.call("POST", ROUTE, [RECORD] * count, expect=201)
        first, second = (client.call("GET", f"{ROUTE}?size=200") for client in clients)
        assert first == second
        assert len(first["results"]) == 200
        for work, method, rest, body, target in WORK:
            loads = [partial(requests_per_second, each, method, ROUTE + rest, body, connections=8) for each in clients]
            ours, theirs = in_turns(*loads, rounds=11)
            detail = f"{ours:.0f} against {theirs:.0f} a second"
            yield Figure(f"{work}, beside {VERSION}", ours / theirs, "times the throughput", detail, at_least=target)
