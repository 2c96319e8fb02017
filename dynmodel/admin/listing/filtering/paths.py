"""The attributes that a user may filter by, also along links."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.records.access import Access
from dynmodel.records.users import is_user_model
from dynmodel.schema.hosts import host_models, is_host, key_type
from dynmodel.schema.names import humanise
from dynmodel.schema.scope import KEY_UID, Member
from dynmodel.storage.classes.entity_class import AttributeField

MAX_PATH_LINKS = 3


@dataclass(frozen=True)
class Step:
    name: str
    label: str
    #: A key of `OPERATORS`.
    kind: str
    #: None for an id, an attribute of a host model, and the records that point at one.
    field: AttributeField | None = None
    #: The entity or host model whose attributes may follow, if the user may view it.
    leads_to: str | None = None

    @property
    def is_list(self) -> bool:
        return self.kind in ("many", "reverse")

    @property
    def link(self) -> AttributeField | None:
        return self.field if self.field and self.field.attribute.to else None

    @property
    def has_text_keys(self) -> bool:
        """Whether it links to a host model whose ids are no numbers."""
        return self.link is not None and key_type(str(self.link.attribute.to)) != "integer"


def steps_from(access: Access, owner: str) -> dict[str, Step]:
    """By name, for an entity or a host model that the user may view: its attributes, its id, and what points at it."""
    scope = access.state.layout.scope
    entity = scope.entity(owner)
    members = sorted(scope.members(entity).items() if entity else (), key=lambda pair: pair[1].is_reverse)
    return {
        name: _step(access, name, member)
        for name, member in members
        if access.may_name(member) and not (is_host(owner) and member.leads_to)
    }


def follow(access: Access, owner: str, names: Sequence[str]) -> tuple[Step, ...] | None:
    """None if the names lead nowhere, too far, or to something hidden."""
    path: list[Step] = []
    for name in names[: MAX_PATH_LINKS + 1]:
        start = path[-1].leads_to if path else owner
        if start is None or (step := steps_from(access, start).get(name)) is None:
            return None
        path.append(step)
    return tuple(path) if path and len(path) == len(names) else None


def reachable(access: Access, owner: str) -> dict[str, dict[str, Step]]:
    """The steps from each entity or host model that a path may reach."""
    found: dict[str, dict[str, Step]] = {}
    waiting = {owner}
    for _distance in range(MAX_PATH_LINKS + 1):
        found |= {name: steps_from(access, name) for name in waiting}
        waiting = {step.leads_to for name in waiting for step in found[name].values() if step.leads_to} - found.keys()
    return found


def _step(access: Access, name: str, member: Member) -> Step:
    attribute, owner = member.attribute, member.owner.name
    kind: str = attribute.definition.formula_kind
    if attribute.uid == KEY_UID:
        return Step(name, _("ID"), kind)
    if is_host(owner):
        return Step(name, str(capfirst(host_models()[owner]._meta.get_field(name).verbose_name)), kind)
    entity_class = access.state.classes[owner]
    if member.is_reverse:
        label = humanise(name) if attribute.reverse else entity_class.model._meta.verbose_name_plural
        return Step(name, str(capfirst(label)), "reverse", leads_to=owner)
    field, target = entity_class.fields[name], attribute.to
    kind = "many" if field.is_many else "user" if is_user_model(target) else kind
    leads_to = target if target and access.may_browse(target) else None
    return Step(name, str(capfirst(field.field.verbose_name)), kind, field, leads_to)
