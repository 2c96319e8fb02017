"""The routes of an entity beside a hand-written DRF ModelViewSet in the same server."""

from functools import partial

from tests.benchmarks.figures import Figure, in_turns
from tests.benchmarks.load import requests_per_second
from tests.benchmarks.project import document, new_project, publish

RECORD = {
    "name": "A thing with a name",
    "email": "thing@example.com",
    "city": "Lisbon",
    "notes": "A sentence or so of notes, as people write them.",
    "quantity": 12,
    "price": "1234.50",
    "weight": 2.5,
    "active": True,
    "due": "2031-01-30",
    "seen": "2031-01-30T14:30:00Z",
    "status": "paid",
    "parent": 1,
}
ROUTES = ("data/Thing0/", "handmade/Thing0/")
WORK = (
    ("List 200 records", "GET", "?size=200", None, 2),
    ("Read one record", "GET", "7/", None, 0.9),
    ("Create one record", "POST", "", RECORD, 0.9),
)


def measure():
    with new_project() as project:
        project.add_handmade_app(1)
        client = project.client(project.serve())
        publish(client, document(1))
        for route in ROUTES:
            client.call("POST", route, {**RECORD, "parent": None}, expect=201)
            for _ in range(249):
                client.call("POST", route, RECORD, expect=201)
        first, second = (client.call("GET", f"{route}?size=200")["results"] for route in ROUTES)
        assert first == second
        assert len(first) == 200
        for work, method, rest, body, target in WORK:
            loads = [partial(requests_per_second, client, method, route + rest, body) for route in ROUTES]
            ours, theirs = in_turns(*loads, rounds=11)
            detail = f"{ours:.0f} against {theirs:.0f} a second"
            yield Figure(work, ours / theirs, "times the throughput", detail, at_least=target)
