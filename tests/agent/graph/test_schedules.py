import threading
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from agent.graph import registry
from agent.graph.registry import PeriodicJob
from agent.graph.worker import Worker
from tests.support.agents import WAIT


def test_a_cron_is_read_in_the_zone_of_the_installation(database, settings, monkeypatch):
    settings.DYNMODEL = {"TIME_ZONE": "Asia/Tokyo"}
    hour, called = datetime.now(ZoneInfo("Asia/Tokyo")).hour, threading.Event()
    job = PeriodicJob(f"* * {hour},{(hour + 1) % 24} * * *", called.set)
    monkeypatch.setitem(registry.periodic_jobs, "in-tokyo", job)
    with Worker():
        assert called.wait(WAIT.total_seconds())


@pytest.mark.parametrize(
    ("cron", "is_repeat"),
    [("30 2 * * *", True), ("0 30 1-3 * * *", True), ("30 * * * *", False), ("*/10 * * * * *", False)],
)
def test_only_a_job_of_every_hour_runs_in_both_passes_of_the_repeated_hour(settings, cron, is_repeat):
    settings.DYNMODEL = {"TIME_ZONE": "Europe/Berlin"}
    passes = [datetime(2031, 10, 26, hour, 30, tzinfo=UTC) for hour in (0, 1)]
    assert [PeriodicJob(cron, print).repeats_at(each) for each in passes] == [False, is_repeat]
