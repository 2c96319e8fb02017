"""Watches the clock for the automations with `trigger: schedule`, and starts a run for each that is due."""

from datetime import UTC, datetime, timedelta
from itertools import takewhile
from uuid import uuid4

from cronsim import CronSim
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from agent.automations.models import Schedule
from agent.graph import AgentClient
from agent.graph.models import Run
from dynmodel.conf import installation_zone
from dynmodel.storage.locks import writing_rows
from dynmodel.storage.state import ModelState, current_state, get_version

AGENT_NAME = "dynmodel-schedule"
#: A time that was missed longer ago is not made up for.
MAX_LATENESS = timedelta(days=31)
#: Covers the time from a publish to the next look at the clock.
_FIRST_LOOK_BACK = timedelta(minutes=2)


def start_due_schedules(now: datetime | None = None) -> None:
    """Any number of processes may call it at once. Of the times that a schedule has missed, only the latest fires.

    A schedule whose run is still at work is passed over, so one that is slower than its cron does not pile up.
    """
    now = now or timezone.now()
    if _crons(current_state()) != {(each.entity, each.automation): each.cron for each in Schedule.objects.all()}:
        _follow_document(now)
    for schedule in Schedule.objects.filter(~Exists(Run.objects.filter(id=OuterRef("run_id"), finished_at=None))):
        if tick := latest_tick(schedule.cron, max(schedule.done_until, now - MAX_LATENESS), now):
            run_id, unchanged = uuid4(), Schedule.objects.filter(id=schedule.pk, done_until=schedule.done_until)
            with transaction.atomic():
                if unchanged.update(done_until=tick, run_id=run_id):
                    AgentClient(AGENT_NAME).start(tick, run_id=run_id, metadata={"automation": schedule.automation})


def latest_tick(cron: str, after: datetime, until: datetime) -> datetime | None:
    """In UTC, since Python compares two times of one zone by the clock's face, even in the hour that is repeated."""
    ticks = (each.astimezone(UTC) for each in CronSim(cron, after.astimezone(installation_zone())))
    return max((each for each in takewhile(lambda each: each <= until, ticks) if each > after), default=None)


def _crons(state: ModelState) -> dict[tuple[str, str], str]:
    pairs = ((entity, each) for entity in state.document.entities for each in entity.automations)
    return {(entity.uid, each.name): each.cron for entity, each in pairs if each.trigger == "schedule" and each.cron}


def _follow_document(now: datetime) -> None:
    """A schedule that is new, or has a new cron, has missed nothing. It may have come with a backup."""
    with writing_rows() as state:
        crons = _crons(state)
        gone = [each.pk for each in Schedule.objects.all() if crons.get((each.entity, each.automation)) != each.cron]
        Schedule.objects.filter(id__in=gone).delete()
        if state.version_id:
            since = max(get_version(state.version_id).created_date, now - _FIRST_LOOK_BACK)
            rows = (
                Schedule(entity=uid, automation=name, cron=crons[uid, name], done_until=since) for uid, name in crons
            )
            Schedule.objects.bulk_create(rows, ignore_conflicts=True)
