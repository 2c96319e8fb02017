"""Runs, across two servers and two workers."""

import pytest

from tests.support import shop
from tests.support.cluster import NO_EVENT_POLL, NO_JOB_POLL, constants, result, start
from tests.support.server import read_events, run_path

pytestmark = pytest.mark.production


def test_a_run_is_streamed_approved_and_cancelled_on_another_server_and_waits_for_no_poll(cluster):
    first, second = cluster.launch(**constants(NO_JOB_POLL | NO_EVENT_POLL))
    for action, outcome in [("approve", "DRAFT_READY"), ("cancel", "CANCELLED")] * 2:
        run = first.submit(shop.FIRST_COMMANDS)
        with second.socket(run) as here, first.socket(run) as there:
            events = read_events(here, until="PlanProposed")
            second.call("POST", f"{run_path(run)}{action}/", expect=202 if action == "approve" else 200)
            events += read_events(here, until="RunCompleted")
            assert read_events(there, until="RunCompleted") == events
        assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
        assert events[-1]["payload"]["outcome"] == outcome
    # More nodes than both workers have places for.
    assert result(second, "fan", start(first, "fan", 40)) == sum(number**2 for number in range(40))
    assert cluster.errors() == ""
