"""Which firings a user may know of."""

from django.db.models import Q

from dynmodel.records.access import Access
from dynmodel.records.automations.programs import CompiledAutomation, EntityAutomations
from dynmodel.schema.formulas.tree import members_read


def visible_firings(access: Access, prefix: str = "") -> Q:
    """A condition on `Firing`, or on what leads there by `prefix`. A superuser sees all.

    Anybody else sees those of today's automations for the records that they see, unless the mere firing would tell
    them of something hidden.
    """
    if access.user.is_superuser:
        return Q()
    seen = Q(pk__in=[])
    for entity_class in access.state.classes.values():
        entity = entity_class.entity
        if entity.automations and access.may("view", entity):
            automations = EntityAutomations.of(access.state, entity_class)
            names = [each.automation.name for each in automations.all if _tells_nothing(access, each)]
            lookups: dict[str, object] = {"entity": entity.uid, "automation__in": names}
            if access.row_limits(entity.name) is not None:
                lookups["record_id__in"] = access.rows(entity_class).values("pk")
            seen |= Q(*((prefix + name, value) for name, value in lookups.items()))
    return seen


def _tells_nothing(access: Access, compiled: CompiledAutomation) -> bool:
    if compiled.automation.trigger == "change" and not compiled.waits_for_turn:
        # It may fire for a save that changes only hidden attributes, which the history leaves out.
        stored = (each for each in compiled.entity_class.fields.values() if not each.attribute.formula)
        if not all(map(access.may_see, stored)):
            return False
    return compiled.when is None or all(
        access.may_name(member) and (member.leads_to is None or access.row_limits(member.leads_to) is None)
        for member in members_read(compiled.when.tree)
    )
