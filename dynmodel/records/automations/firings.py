"""Writes firings, and reads them for whatever delivers their outside steps. `models` describes the hand-over."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import UUID, uuid5

from django.db import transaction
from django.utils import timezone

from dynmodel.errors import NotFoundError
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.automations.events import Due, Entry
from dynmodel.records.automations.models import Firing, OutsideStep
from dynmodel.records.automations.origins import as_origins
from dynmodel.records.automations.programs import CompiledStep
from dynmodel.records.automations.retention import PENDING_DAYS, drop_values, spell_origins
from dynmodel.records.changelog.encoding import Values, is_same
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import Change
from dynmodel.records.tables import StoredTable
from dynmodel.schema.formulas.tree import members_read
from dynmodel.signals import automations_fired, firings_stored
from dynmodel.storage.state import ModelState, current_state, read_consistently

_ACTIONS = {"create": Change.Action.CREATE, "delete": Change.Action.DELETE}


@dataclass
class Outside:
    """The outside steps of one firing, and what their texts were made from."""

    steps: list[OutsideStep] = field(default_factory=list)
    origins: set[str] = field(default_factory=set)

    def add(self, position: int, compiled: CompiledStep, results: Sequence[Any]) -> None:
        """`results` are those of `compiled.programs`."""
        if compiled.step.webhook is not None:
            self.steps.append({"position": position, "kind": "webhook", "name": compiled.step.webhook})
        elif compiled.step.agent is not None:
            self.steps.append({"position": position, "kind": "agent", "name": compiled.step.agent})
        else:
            to, subject, body, *keys = results
            message: Any = {"to": to, "subject": subject or "", "body": body or ""}
            self.steps.append({"position": position, "kind": "email", "message": message})
            read = (member for program in compiled.values.values() for member in members_read(program.tree))
            uids = (uid for member in read for uid in (member.owner.uid, member.attribute.uid))
            self.origins |= {compiled.target.entity.uid, *filter(None, uids)}
            pairs = zip(compiled.records_read, keys, strict=True)
            self.origins |= {origin for (uid, _), ids in pairs for origin in as_origins(uid, ids)}


def new_firing(due: Due, entries: Sequence[Entry] = (), outside: Outside | None = None) -> Firing:
    """`entries` are the record's changes that belong to it."""
    write, entity_class, automation = due.write, due.compiled.entity_class, due.compiled.automation
    outside = outside or Outside()
    copied: dict[str, Any] | None = None
    origins = set(outside.origins)
    is_in_log = entity_class.entity.history.keep_days >= PENDING_DAYS and not any(
        entry.action == Change.Action.LOAD for entry in entries
    )
    tells_record = _tells_record(automation.trigger, bool(entries), outside.steps)
    if tells_record or (entries and not is_in_log and any(step["kind"] != "email" for step in outside.steps)):
        table = StoredTable.of(entity_class)
        before, after = _net_values(automation.trigger, ((entry.before, entry.after) for entry in entries))
        copied = {"before": before, "after": after, "shape_set": table.shape_set()}
        record = table.read([due.key], table.fields).get(due.key, {}) if tells_record else {}
        copied |= {"record": record} if tells_record else {}
        origins |= {entity_class.entity.uid, *before, *after, *record}
    return Firing(
        change_set=write.change_set,
        occurred_at=timezone.now(),
        actor=write.actor_name,
        actor_key=write.actor_name and str(write.actor.pk),
        version=write.state.number,
        entity=entity_class.entity.uid,
        record_id=due.key,
        automation=automation.name,
        trigger=automation.trigger,
        tick=due.tick,
        sequences=list(dict.fromkeys(entry.sequence for entry in entries)),
        copied_values=copied,
        steps=outside.steps,
        origins=spell_origins(origins),
        is_pending=bool(outside.steps),
    )


def _tells_record(trigger: str, has_changes: bool, steps: Iterable[OutsideStep]) -> bool:
    """Whether a webhook gets the whole record, since no change of that record has set it off."""
    return (trigger in ("button", "schedule") or not has_changes) and any(step["kind"] == "webhook" for step in steps)


def store_firings(firings: Sequence[Firing]) -> None:
    Firing.objects.bulk_create(firings, batch_size=500)
    if pending := [each for each in firings if each.is_pending]:
        firings_stored.send(Firing, firings=pending)
        # A receiver's failure is logged. The firings stay pending, and the write must not look failed.
        transaction.on_commit(partial(automations_fired.send_robust, Firing, firings=[each.uuid for each in pending]))


def step_id(firing: Firing, step: OutsideStep) -> UUID:
    """Names one outside step of one firing, such as for a webhook's id."""
    return uuid5(firing.uuid, str(step["position"]))


def change_of(firing: Firing) -> dict[str, Any]:
    """What the write and the firing's own steps did to the record, as one change of the feed. No value is hidden.

    For a webhook that no change of the record has set off, `before` and `after` are the whole record around the steps.
    They are empty once the values are no longer kept. Raises NotFoundError if the entity has been removed.
    """

    def read(state: ModelState) -> dict[str, Any]:
        if state.class_with(firing.entity) is None:
            raise NotFoundError("The entity of this automation has been removed from the model.")
        return ChangeReader(Access(unrestricted(), state)).dump(as_change(firing, whole=True))

    return read_consistently(read)


def as_change(firing: Firing, *, whole: bool = False) -> Change:
    """The same, unsaved, for a `ChangeReader` that leaves out what its user may not see.

    Unless it is to be `whole`, it has only the values that changed.
    """
    own = Change.objects.filter(id__in=firing.sequences, change_set=firing.change_set).order_by("id")
    logged = list(own)
    kept = [each for each in logged if each.has_values and each.record_id is not None]
    # Read again, since a purge may have rewritten them together with their shapes.
    copied = Firing.objects.filter(pk=firing.pk).values_list("copied_values", flat=True).first()
    before, after = _net_values(firing.trigger, ((each.before, each.after) for each in kept))
    record = copied.get("record", {}) if copied and whole else {}
    return Change(
        id=firing.sequence,
        change_set=firing.change_set,
        occurred_at=firing.occurred_at,
        actor=firing.actor,
        source=logged[0].source if logged else firing.trigger,
        entity=firing.entity,
        record_id=firing.record_id,
        action=str(_ACTIONS.get(firing.trigger, Change.Action.UPDATE)),
        shape_set_id=copied["shape_set"] if copied else kept[0].shape_set_id if kept else None,
        before=record | copied["before"] if copied else before,
        after=record | copied["after"] if copied else after,
        has_values=bool(record or (firing.sequences and (copied or kept))),
    )


def has_lost_values(firing: Firing) -> bool:
    """Whether neither the log nor the firing still has the values that its webhooks are to get."""
    logged = Change.objects.filter(id__in=firing.sequences, change_set=firing.change_set, has_values=True)
    copied = Firing.objects.filter(pk=firing.pk, copied_values__has_key="after")
    if _tells_record(firing.trigger, bool(firing.sequences), firing.steps):
        return not copied.exists()
    return bool(firing.sequences) and not (logged.exclude(record_id=None).exists() or copied.exists())


def finish(firing: Firing) -> None:
    """Says that no step is left to deliver. If the entity's history keeps no values, the firing's go now."""
    rows, entity_class = Firing.objects.filter(pk=firing.pk), current_state().class_with(firing.entity)
    with transaction.atomic():
        rows.update(is_pending=False)
        if entity_class and not entity_class.entity.history.keep_days:
            drop_values(rows)


def _net_values(trigger: str, changes: Iterable[tuple[Values, Values]]) -> tuple[Values, Values]:
    """One record's changes, oldest first, as one."""
    before: Values = {}
    after: Values = {}
    for earlier, later in changes:
        before, after = earlier | before, after | later
    if trigger == "create":
        return {}, {uid: value for uid, value in after.items() if value is not None}
    if trigger == "delete":
        return before, {}
    differing = [uid for uid in after if not is_same(before.get(uid), after[uid])]
    return {uid: before.get(uid) for uid in differing}, {uid: after[uid] for uid in differing}
