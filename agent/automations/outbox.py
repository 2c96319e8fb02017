"""Every change to a delivery: it is queued with its firing, gets a run when its turn comes, and has the outcome noted.

A receiver gets a few attempts at once, and one for each record. So a dead one fills neither the runtime's queue nor its
threads, however much waits for it. A receiver's deliveries change under that receiver's lock.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4
from zlib import crc32

from django.db import connection, transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from agent.automations.models import Delivery
from agent.automations.outcomes import Outcome, retry_delay
from agent.graph import AgentClient
from agent.graph.models import Run
from agent.graph.users import current_run
from dynmodel.records.automations.firings import finish
from dynmodel.records.automations.models import Firing
from dynmodel.records.transactions import open_transaction
from dynmodel.tokens.scopes import scope_of

logger = logging.getLogger(__name__)

AGENT_NAME = "dynmodel-delivery"
MAX_PARALLEL_PER_RECEIVER = 4
MAX_LOG_ENTRIES = 100
_LOCK_SPACE = int.from_bytes(b"dlvr")

Status = Delivery.Status
_ENDINGS = {"delivered": Status.DELIVERED, "skipped": Status.SKIPPED, "failed": Status.FAILED, "retry": Status.FAILED}


def queue_deliveries(firings: Sequence[Firing], **kwargs: Any) -> None:
    """In the transaction of the write. The first attempts start as it commits, or after a crash with `sweep`."""
    now, depth = timezone.now(), _depth_of_caller() + 1
    scope = scope_of(write.actor if (write := open_transaction()) else None)
    deliveries = [
        Delivery(
            firing=firing,
            position=step["position"],
            receiver=f"{step['kind']}:{step.get('name', '')}",
            record=f"{firing.entity}:{firing.record_id}",
            queued_at=now,
            due_at=now,
            agent_run_id=uuid4() if step["kind"] == "agent" else None,
            depth=depth,
            actor_scope=scope.as_json() if scope.is_limited else None,
        )
        for firing in firings
        for step in firing.steps
    ]
    Delivery.objects.bulk_create(deliveries, batch_size=500)
    for receiver in dict.fromkeys(each.receiver for each in deliveries):
        _start_after_commit(receiver)


def _depth_of_caller() -> int:
    return run.automation_depth if (run := current_run.get()) else 0


def _start_after_commit(receiver: str) -> None:
    # Not in the write's transaction, where the receiver's lock would make all writers take turns.
    transaction.on_commit(lambda: start_due(receiver), robust=True)


@contextmanager
def _locked(receiver: str) -> Iterator[None]:
    """SQLite lets one transaction write at a time anyway."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s, %s)", [_LOCK_SPACE, crc32(receiver.encode()) >> 1])
        yield


def start_due(receiver: str) -> None:
    with _locked(receiver):
        _start_due(receiver)


def _start_due(receiver: str) -> None:
    own = Delivery.objects.filter(receiver=receiver)
    if (free := MAX_PARALLEL_PER_RECEIVER - own.filter(status=Status.SENDING).count()) <= 0:
        return
    earlier = own.filter(record=OuterRef("record"), status__in=Delivery.OPEN, id__lt=OuterRef("id"))
    due = own.filter(~Exists(earlier), status=Status.WAITING, due_at__lte=timezone.now()).order_by("due_at", "id")
    for key in list(due.values_list("id", flat=True)[:free]):
        run_id = uuid4()
        if own.filter(id=key).update(status=Status.SENDING, run_id=run_id):
            AgentClient(AGENT_NAME).start(key, run_id=run_id, metadata={"receiver": receiver, "delivery": key})


def record_outcome(key: int, receiver: str, run_id: UUID, outcome: Outcome) -> None:
    """In the transaction that ends the run, which also gives the next delivery its turn."""
    with _locked(receiver):
        if delivery := Delivery.objects.filter(id=key, run_id=run_id).select_for_update().first():
            now = timezone.now()
            delivery.tries, delivery.attempts = delivery.tries + 1, delivery.attempts + 1
            delay = retry_delay(outcome, delivery.tries, now - delivery.queued_at)
            delivery.due_at = now + (delay or timedelta(0))
            _change(delivery, _ENDINGS[outcome.kind] if delay is None else Status.WAITING, outcome.text)
            if delivery.status == Status.FAILED:
                logger.warning("%s has been given up: %s", delivery, outcome.text)
        _start_due(receiver)


def sweep() -> None:
    """Starts the retries that have come due, and whatever a crash has left between a commit and its run."""
    # A run ends even if its outcome cannot be recorded, as in a deadlock.
    running = Run.objects.filter(id=OuterRef("run_id"), finished_at=None)
    lost = Delivery.objects.filter(~Exists(running), status=Status.SENDING)
    for key, receiver, run_id in lost.values_list("id", "receiver", "run_id"):
        assert run_id is not None
        record_outcome(key, receiver, run_id, Outcome(kind="retry", text="The attempt's outcome is not known."))
    due = Delivery.objects.filter(status=Status.WAITING, due_at__lte=timezone.now())
    for receiver in due.order_by().values_list("receiver", flat=True).distinct():
        start_due(receiver)


def send_again(seen: Delivery, username: str) -> bool:
    """False if it is being sent, or if somebody has acted on it since it was `seen`. The id that it carries stays."""
    with _unchanged(seen) as delivery:
        if delivery is None:
            return False
        if delivery.status == Status.DELIVERED and delivery.agent_run_id:
            delivery.agent_run_id = uuid4()
        delivery.queued_at = delivery.due_at = timezone.now()
        delivery.tries, delivery.depth = 0, 1
        _change(delivery, Status.WAITING, f"{username} asked for it to be sent.")
        Firing.objects.filter(id=delivery.firing_id).update(is_pending=True)
        return True


def give_up(seen: Delivery, username: str) -> bool:
    """As `send_again`. The record's later deliveries then have their turn."""
    with _unchanged(seen) as delivery:
        if delivery is None or delivery.status in Delivery.SETTLED:
            return False
        _change(delivery, Status.SKIPPED, f"{username} gave it up.")
        return True


@contextmanager
def _unchanged(seen: Delivery) -> Iterator[Delivery | None]:
    with _locked(seen.receiver):
        rows = Delivery.objects.filter(id=seen.pk, revision=seen.revision).exclude(status=Status.SENDING)
        if delivery := rows.select_for_update().first():
            delivery.revision += 1
            _start_after_commit(delivery.receiver)
        yield delivery


def _change(delivery: Delivery, status: Status, text: str) -> None:
    delivery.status, delivery.run_id = status, None
    delivery.log = [*delivery.log, {"at": timezone.now().isoformat(), "text": text}][-MAX_LOG_ENTRIES:]
    delivery.save()
    if status in Delivery.SETTLED:
        # Its steps for other receivers may be ending now too, and the last of them must see all the others.
        firing = Firing.objects.select_for_update(no_key=True).only("entity").get(id=delivery.firing_id)
        if not Delivery.objects.filter(firing=firing).exclude(status__in=Delivery.SETTLED).exists():
            finish(firing)
