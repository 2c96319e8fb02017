"""Converting 100 attributes of a small table in one publish, beside 10."""

from itertools import count

import psutil

from tests.benchmarks.figures import Figure, in_turns, shown
from tests.benchmarks.project import new_project, publish

MANY, FEW, ROWS = 100, 10, 20


class Converter:
    def __init__(self, project, width):
        server = project.serve("--no-worker")
        self.client, self.process = project.client(server), psutil.Process(server.popen.pid)
        self.width, self.numbers, self.version = width, count(), None

    def publish(self, entity, kind):
        attributes = (
            f"{{name: a{at}, type: {kind}, required: {at % 5 == 0}, index: {at % 10 == 1}}}" for at in range(self.width)
        )
        text = f"entities: [{{name: {entity}, attributes: [{', '.join(attributes)}]}}]"
        self.version = publish(self.client, text, self.version)

    def convert(self):
        """The server's processor time, for an entity that has not been converted before."""
        entity = f"Item{next(self.numbers)}"
        self.publish(entity, "string")
        self.client.call("POST", f"data/{entity}/", [{f"a{at}": "7" for at in range(self.width)}] * ROWS, expect=201)
        before = sum(self.process.cpu_times()[:2])
        self.publish(entity, "integer")
        seconds = sum(self.process.cpu_times()[:2]) - before
        assert set(self.client.call("GET", f"data/{entity}/7/").values()) == {7}
        return seconds


def measure():
    with new_project() as first, new_project() as second:
        many, few = in_turns(Converter(first, MANY).convert, Converter(second, FEW).convert, rounds=5)
    detail = f"{shown(many)} against {shown(few)} for {FEW}"
    yield Figure(f"Convert {MANY} attributes", many / few, "times the processor time", detail, at_most=12)
