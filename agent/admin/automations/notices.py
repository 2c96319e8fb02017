"""What the home page tells administrators about automations that have not gone through."""

from collections.abc import Iterator

from django.http import HttpRequest
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from agent.admin.automations.results import RESULTS
from agent.admin.automations.wording import automation_label
from agent.automations.models import Delivery, Schedule
from dynmodel.admin.changes.pages import admin_url
from dynmodel.admin.screens import access_of
from dynmodel.http.gate import can_manage_model
from dynmodel.records.automations.models import Firing
from dynmodel.records.automations.visibility import visible_firings


def notices(request: HttpRequest) -> Iterator[tuple[str, str]]:
    """Each is a sentence and the address of the list that it speaks of."""
    if not can_manage_model(request.user):
        return
    access, url = access_of(request), admin_url(request, "dynmodel_agent_automationfiring_changelist")
    deliveries = Delivery.objects.filter(visible_firings(access, "firing__"))
    for name in ("failed", "retrying", "held"):
        if count := deliveries.filter(RESULTS[name].deliveries).count():
            yield _sentence(name, count) % {"count": count}, f"{url}?result={name}"
    for schedule in Schedule.objects.order_by("id"):
        entity_class = access.state.class_with(schedule.entity)
        if entity_class is None or not access.may("view", entity_class.entity):
            continue
        label = automation_label(access.state, schedule.entity, schedule.automation)
        own = f"{url}?{urlencode({'automation': f'{schedule.entity}:{schedule.automation}'})}"
        if schedule.has_failed:
            text = _("The schedule “%(label)s” broke off the last time. The server's log has the cause.")
            yield text % {"label": label}, own
        latest = Firing.objects.filter(entity=schedule.entity, automation=schedule.automation, tick=schedule.done_until)
        if count := latest.filter(visible_firings(access)).exclude(refusal="").count():
            yield _sentence("refused", count) % {"count": count, "label": label}, f"{own}&result=refused"


def _sentence(result: str, count: int) -> str:
    return {
        "failed": ngettext(
            "%(count)d step of an automation has failed, and is not tried any more.",
            "%(count)d steps of automations have failed, and are not tried any more.",
            count,
        ),
        "retrying": ngettext(
            "%(count)d step of an automation has failed so far, and is being tried again.",
            "%(count)d steps of automations have failed so far, and are being tried again.",
            count,
        ),
        "held": ngettext(
            "%(count)d step of an automation had not been sent when the backup was made, and is held back.",
            "%(count)d steps of automations had not been sent when the backup was made, and are held back.",
            count,
        ),
        "refused": ngettext(
            "The schedule “%(label)s” was refused for %(count)d record the last time.",
            "The schedule “%(label)s” was refused for %(count)d records the last time.",
            count,
        ),
    }[result]
