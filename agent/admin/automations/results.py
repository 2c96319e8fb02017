"""What has come of a firing, for its badge and for the list's filter."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from agent.automations.models import Delivery
from dynmodel.records.automations.models import Firing

Status = Delivery.Status


@dataclass(frozen=True)
class Result:
    label: Any
    #: The badge's CSS class.
    tone: str
    #: The deliveries that have it. None for a result that follows from the firing alone.
    deliveries: Q | None = None


#: By the name in the list's address. A firing has the first that one of its deliveries has.
RESULTS = {
    "failed": Result(_("Failed"), "FAILED", Q(status=Status.FAILED)),
    "held": Result(_("Held back"), "WAITING", Q(status=Status.HELD)),
    "retrying": Result(_("Being tried again"), "WAITING", Q(status__in=Delivery.OPEN, tries__gt=0)),
    "waiting": Result(_("On its way"), "RUNNING", Q(status__in=Delivery.OPEN, tries=0)),
    "skipped": Result(_("Not sent"), "CANCELLED", Q(status=Status.SKIPPED)),
    "delivered": Result(_("Delivered"), "SUCCEEDED", Q(status=Status.DELIVERED)),
    "refused": Result(_("Refused"), "FAILED"),
    "done": Result(_("Done, with nothing to send"), "SUCCEEDED"),
}


def result_of_delivery(delivery: Delivery) -> Result:
    if delivery.status in Delivery.OPEN:
        return RESULTS["retrying" if delivery.tries else "waiting"]
    return RESULTS[delivery.status.lower()]


def result_of_firing(firing: Firing) -> Result:
    found = list(map(result_of_delivery, firing.deliveries.all()))
    return min(found, key=list(RESULTS.values()).index, default=RESULTS["refused" if firing.refusal else "done"])


def having_result(name: str) -> Q:
    """On firings: those with any delivery that has it."""
    if (deliveries := RESULTS[name].deliveries) is not None:
        return Q(id__in=Delivery.objects.filter(deliveries).values("firing"))
    return ~Q(refusal="") if name == "refused" else Q(refusal="", steps=[])
