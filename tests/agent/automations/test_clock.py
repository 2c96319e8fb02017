from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from django.utils import timezone

from agent.automations import schedules
from agent.automations.models import Schedule
from agent.graph import NodeError
from agent.graph.models import Run
from dynmodel.records.automations.models import Firing
from tests.support.model import live_yaml, publish_yaml, values
from tests.support.server import eventually
from tests.support.threads import race


@pytest.mark.parametrize(
    ("cron", "day", "expected"),
    [
        ("30 2 * * *", datetime(2031, 3, 30, tzinfo=UTC), ["01:00"]),
        ("30 2 * * *", datetime(2031, 10, 26, tzinfo=UTC), ["00:30"]),
        ("30 * * * *", datetime(2031, 10, 26, tzinfo=UTC), ["00:30", "01:30", "02:30"]),
    ],
)
def test_a_time_that_the_clocks_skip_or_repeat_fires_as_in_a_crontab(settings, cron, day, expected):
    settings.DYNMODEL, done, ticks = {"TIME_ZONE": "Europe/Berlin"}, day, []
    for minute in range(0, 180, 10):
        if tick := schedules.latest_tick(cron, done, day + timedelta(minutes=minute, seconds=1)):
            ticks.append(f"{(done := tick):%H:%M}")
    assert ticks == expected


def test_a_schedule_fires_once_for_its_latest_time_and_follows_a_publish(bookings, worker):
    def at(*moment):
        now = datetime(timezone.now().year + 2, *moment, tzinfo=UTC)
        assert race(*[partial(schedules.start_due_schedules, now)] * 3) == [None] * 3
        eventually(lambda: not Run.objects.filter(finished_at=None).exists())
        return [f"{each:%d %H}" for each in Firing.objects.order_by("id").values_list("tick", flat=True)]

    bookings.create({"days": 0, "margin": 0})
    assert (at(1, 1, 7, 59), at(1, 1, 8, 0), at(1, 1, 8, 1)) == ([], ["01 08"], ["01 08"])
    publish_yaml(live_yaml().replace("0 8 1 1 *", "0 9 2-5 1 *"), confirm=True)
    assert (at(1, 1, 12), at(1, 4, 12)) == (["01 08"], ["01 08", "04 09"])
    assert (values("Booking", "margin"), Run.objects.count(), Schedule.objects.get().has_failed) == ([2], 2, False)


def test_the_home_page_tells_of_a_schedule_that_was_refused_or_broke_off(bookings, worker, api, monkeypatch):
    def home(years):
        schedules.start_due_schedules(datetime(timezone.now().year + years, 1, 1, 9, tzinfo=UTC))
        eventually(lambda: not Run.objects.filter(finished_at=None).exists())
        page = api.client.get("/admin/").text
        return "“Remind” was refused for 1 record" in page, "“Remind” broke off" in page

    def break_off(*arguments):
        raise NodeError("Broken")

    key = bookings.create({"days": 0, "margin": 9999})["id"]
    assert (home(1), home(2)) == ((False, False), (True, False))
    bookings.update(key, {"margin": 0})
    with monkeypatch.context() as patch:
        patch.setattr("agent.automations.graph.fire_schedule", break_off)
        assert home(3) == (False, True)
    assert home(4) == (False, False)
