"""Adding an attribute until the API serves it, beside the same change to a hand-written model."""

import time
from itertools import count

from tests.benchmarks.figures import Figure, in_turns, shown
from tests.benchmarks.project import document, new_project, publish


class Published:
    def __init__(self, project, size):
        self.server = project.serve()
        self.client, self.entity, self.numbers = project.client(self.server), f"Thing{size - 1}", count()
        publish(self.client, document(size))
        self.client.call("POST", f"data/{self.entity}/", {"name": "One"}, expect=201)

    def add_attribute(self):
        name, start = f"extra{next(self.numbers)}", time.perf_counter()
        live = self.client.call("GET", "model/")
        publish(self.client, f"{live['content']}  - {{name: {name}, type: string}}\n", live["version_id"])
        assert name in self.client.call("GET", f"data/{self.entity}/1/")
        self.added = name
        return time.perf_counter() - start


class Handmade:
    def __init__(self, project, size):
        self.project, self.entity, self.numbers = project, f"Thing{size - 1}", count()
        project.add_handmade_app(size)
        self.server = project.serve("--no-worker")
        self.token = project.token()
        project.client(self.server, self.token).call("POST", f"handmade/{self.entity}/", {"name": "One"}, expect=201)

    def add_attribute(self):
        name, start = f"extra{next(self.numbers)}", time.perf_counter()
        with (self.project.folder / "handmade" / "models.py").open("a") as models:
            models.write(f"    {name} = models.CharField(max_length=255, null=True)\n")
        self.project.command("makemigrations", "handmade")
        self.project.command("migrate")
        self.server.stop()
        self.server = self.project.serve("--no-worker")
        assert name in self.project.client(self.server, self.token).call("GET", f"handmade/{self.entity}/1/")
        return time.perf_counter() - start


def measure():
    for size, target in ((20, 10), (500, 5)):
        with new_project() as first, new_project() as second:
            ours, theirs = in_turns(
                Published(first, size).add_attribute, Handmade(second, size).add_attribute, rounds=3
            )
        detail = f"{shown(ours)} against {shown(theirs)}"
        yield Figure(f"Add an attribute, {size} entities", theirs / ours, "times faster", detail, at_least=target)
