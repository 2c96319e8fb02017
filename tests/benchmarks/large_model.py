"""Adding an attribute to a model of 500 entities until the API and the admin serve it, beside release 0.1.0."""

import os
import time
from statistics import median

import psutil

from tests.benchmarks.figures import Figure, in_turns, shown
from tests.benchmarks.project import new_project
from tests.benchmarks.publishing import Published
from tests.benchmarks.release import VERSION, released_project
from tests.benchmarks.screens import signed_in

ENTITIES = int(os.environ.get("BENCH_ENTITIES", "500"))
ROUNDS, FURTHER_PUBLISHES = 7, 40


class Served:
    def __init__(self, published, browser):
        self.published, self.browser = published, browser
        self.process, self.processor_times, self.sizes = psutil.Process(published.server.popen.pid), [], []
        self.form()

    def form(self):
        return self.browser.get(f"/admin/dyn/{self.published.entity.lower()}/1/change/").raise_for_status().text

    def add_attribute(self):
        start, used = time.perf_counter(), sum(self.process.cpu_times()[:2])
        self.published.add_attribute()
        assert f'name="{self.published.added}"' in self.form()
        self.processor_times.append(sum(self.process.cpu_times()[:2]) - used)
        self.sizes.append(self.process.memory_info().rss / 10**6)
        return time.perf_counter() - start


def measure():
    with new_project() as present, released_project() as released:
        first, second = Published(present, ENTITIES), Published(released, ENTITIES)
        with signed_in(first.server) as one, signed_in(second.server) as other:
            new, old = Served(first, one), Served(second, other)
            ours, theirs = in_turns(new.add_attribute, old.add_attribute, rounds=ROUNDS)
            used = " against ".join(shown(median(each.processor_times)) for each in (new, old))
            detail = f"{shown(ours)} against {shown(theirs)}; on the processor {used}"
            work = f"Add an attribute, {ENTITIES} entities, beside {VERSION}"
            yield Figure(work, theirs / ours, "times faster", detail, at_least=4)
            for _ in range(FURTHER_PUBLISHES):
                new.add_attribute()
    half = len(new.sizes) // 2
    early, late = max(new.sizes[:half]), max(new.sizes[half:])
    detail = f"at most {late:.0f} MB in the later {half} publishes, and {early:.0f} MB before"
    yield Figure("The server's size after many publishes", late / early, "times as much", detail, at_most=1.1)
