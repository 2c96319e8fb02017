"""Keeps a loaded backup from repeating what its installation may have done since it was made."""

from typing import Any

from django.utils import timezone

from agent.automations.models import Delivery


def hold_back(apps: Any, **kwargs: Any) -> None:
    """In the load's transaction. `apps` has the models as the backup's migrations left them.

    The runs that came with it find that they are no longer wanted, and end.
    """
    try:
        deliveries, schedules = (apps.get_model("dynmodel_agent", name).objects for name in ("Delivery", "Schedule"))
    except LookupError:
        return
    deliveries.filter(status__in=Delivery.OPEN).update(status=Delivery.Status.HELD, run_id=None)
    schedules.update(done_until=timezone.now(), run_id=None)
