"""Firings in a person's words."""

from collections import defaultdict
from collections.abc import Sequence

from django.utils.text import capfirst
from django.utils.translation import get_language, gettext_lazy
from django.utils.translation import gettext as _

from agent.automations.models import Delivery
from dynmodel.records.access import Access
from dynmodel.records.automations.models import Firing
from dynmodel.records.names import record_names
from dynmodel.records.wording.changes import titled
from dynmodel.schema.names import humanise
from dynmodel.storage.state import ModelState

TRIGGERS = {
    "create": gettext_lazy("Added"),
    "change": gettext_lazy("Changed"),
    "delete": gettext_lazy("Deleted"),
    "button": gettext_lazy("Button"),
    "schedule": gettext_lazy("Schedule"),
}


def automation_label(state: ModelState, entity_uid: str, name: str) -> str:
    entity_class = state.class_with(entity_uid)
    own = (each for each in entity_class.entity.automations if each.name == name) if entity_class else iter(())
    return found.label_in(get_language() or "en") if (found := next(own, None)) else capfirst(humanise(name))


def record_titles(access: Access, firings: Sequence[Firing]) -> dict[int, str]:
    """By the firing's id. It takes a query or two for each entity."""
    by_entity, titles = defaultdict[str, list[Firing]](list), dict[int, str]()
    for firing in firings:
        by_entity[firing.entity].append(firing)
    for uid, own in by_entity.items():
        if (entity_class := access.state.class_with(uid)) is None:
            titles |= {each.pk: _("A record of a removed entity") for each in own}
            continue
        names = record_names(access, entity_class, {each.record_id for each in own})
        titles |= {each.pk: titled(entity_class, each.record_id, names[each.record_id]) for each in own}
    return titles


def receiver_in_words(delivery: Delivery) -> str:
    kind, _colon, name = delivery.receiver.partition(":")
    texts = {"webhook": _("Webhook %(name)s"), "agent": _("Agent %(name)s"), "email": _("Email")}
    return texts[kind] % {"name": name}
