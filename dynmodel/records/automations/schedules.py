"""Runs an automation with `trigger: schedule` for one of its times. Whoever calls this watches the clock."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, Max, OuterRef

from dynmodel.errors import NotFoundError
from dynmodel.records.automations.events import Due
from dynmodel.records.automations.firings import new_firing, store_firings
from dynmodel.records.automations.models import Firing
from dynmodel.records.automations.programs import CompiledAutomation, EntityAutomations, holding, with_old_values
from dynmodel.records.automations.refusals import AutomationRefusedError
from dynmodel.records.automations.running import Chain
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.records.tables import StoredTable
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.schema.names import quote
from dynmodel.storage.state import ModelState, read_consistently

#: Records in one transaction, which other writers may have to wait for.
BATCH_SIZE = 100


@dataclass(frozen=True)
class Fired:
    """For how many records one call has carried the steps out, and for how many they were refused."""

    records: int = 0
    refused: int = 0


def fire_schedule(entity_uid: str, name: str, tick: datetime, *, batch_size: int = BATCH_SIZE) -> Fired:
    """Fires it for each record that meets its `when`, and has not had it for this `tick`, which needs a time zone.

    So it may be called again after a crash, or twice at once. Each batch is a transaction and a change set. A record
    whose steps are refused gets a firing that says why, and stops no other. Raises NotFoundError if the model does not
    have that schedule, or has lost it meanwhile, and BusyError.
    """

    def last_id(state: ModelState) -> int:
        return _find(state, entity_uid, name).entity_class.model.objects.aggregate(last=Max("pk"))["last"] or 0

    # Records that come later are left out, or steps that create their own kind would never come to an end.
    last, after, total = read_consistently(last_id), 0, Fired()
    while keys := _next_keys(entity_uid, name, tick, after, last, batch_size):
        fired, after = _fire_batch(entity_uid, name, tick, keys), keys[-1]
        total = Fired(total.records + fired.records, total.refused + fired.refused)
    return total


def _find(state: ModelState, entity_uid: str, name: str) -> CompiledAutomation:
    entity_class = state.class_with(entity_uid)
    if entity_class and (schedule := EntityAutomations.of(state, entity_class).find("schedule", name)):
        return schedule
    raise NotFoundError(f"The model has no schedule named {quote(name)} for that entity.")


def _next_keys(entity_uid: str, name: str, tick: datetime, after: int, last: int, size: int) -> list[int]:
    """Outside a write, since finding them may read the whole table."""

    def read(state: ModelState) -> list[int]:
        schedule = _find(state, entity_uid, name)
        done = Firing.objects.filter(entity=entity_uid, automation=name, tick=tick, record_id=OuterRef("pk"))
        rows = schedule.entity_class.model.objects.filter(~Exists(done), pk__gt=after, pk__lte=last)
        rows = rows.filter(schedule.when.holds()) if schedule.when else rows
        return list(rows.order_by("pk").values_list("pk", flat=True)[:size])

    return read_consistently(read)


@retry_deadlocks
def _fire_batch(entity_uid: str, name: str, tick: datetime, keys: list[int]) -> Fired:
    with write_transaction(source="schedule") as write:
        schedule = _find(write.state, entity_uid, name)
        locked = StoredTable.of(schedule.entity_class).read(keys, (), lock=True)
        # Asked again under the locks, since another process may have come first.
        firings = Firing.objects.filter(entity=entity_uid, automation=name, tick=tick)
        done = set(firings.filter(record_id__range=(keys[0], keys[-1])).values_list("record_id", flat=True))
        results = [_fire(write, schedule, key, tick) for key in sorted(locked.keys() - done)]
    return Fired(results.count(True), results.count(False))


def _fire(write: WriteTransaction, schedule: CompiledAutomation, key: int, tick: datetime) -> bool | None:
    """Whether the steps were carried out. None if the record no longer meets the condition."""
    entity_class = schedule.entity_class
    if schedule.when and not holding(entity_class, {key: write.givens}, [schedule]).get(key):
        return None
    due = Due(write, schedule, key, with_old_values(entity_class, [key], write.givens, [schedule])[key], tick)
    try:
        with write_transaction():
            Chain(write).start(due)
    except AutomationRefusedError as error:
        firing = new_firing(due)
        firing.refusal = error.message
        store_firings([firing])
        return False
    return True
