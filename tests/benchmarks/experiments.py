"""An experiment on ten times the examples, in time and in memory. `EXAMPLES=20` tries it with 20 and 200."""

import json
import os
import resource
import time

from tests.benchmarks.figures import Figure, shown
from tests.benchmarks.project import new_project

FEW = int(os.environ.get("EXAMPLES", "100"))
#: Enough for examples or outputs that stayed in memory to show.
EXAMPLE_BYTES = 20_000


def fill(count):
    from agent.experiments import DatasetClient

    name = DatasetClient().create(f"of-{count}", "instant").name
    for number in range(count):
        text = str(number).ljust(EXAMPLE_BYTES, "x")
        DatasetClient().add(name, args=[text], expected=text)


def run(count):
    from agent.experiments import ExperimentClient, compare
    from agent.graph.worker import Worker

    client = ExperimentClient()
    with Worker():
        client.wait(client.start("of-5", evaluators=["same"]).id)
        start = time.perf_counter()
        experiment = client.wait(client.start(f"of-{count}", evaluators=["same"]).id)
        assert compare(experiment.id).sides[0].passed == count
        seconds = time.perf_counter() - start
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


def measure():
    many = 10 * FEW
    with new_project() as project:
        project.env["DYNMODEL_APPS"] = "tests.benchmarks.chain"
        project.command("migrate")
        for count in {5, FEW, many}:
            project.call(fill, count)
        (short, small), (long, large) = (json.loads(project.call(run, count)) for count in (FEW, many))
    work, unit = f"An experiment on {many:,} examples", f"times that of {FEW:,}"
    yield Figure(f"{work}, time", long / short, unit, f"{shown(long)} against {shown(short)}", at_most=12)
    yield Figure(f"{work}, peak memory", large / small, unit, f"{large:.0f} MB against {small:.0f} MB", at_most=1.1)
