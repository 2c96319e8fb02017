"""What a run's user was allowed to see when the run was given records. They may read the run while they still are.

Each need is one more origin of the run, named `needs:ENTITY_UID:KIND:WHAT`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from hashlib import sha256
from typing import Any

from django.db.models import Q, QuerySet

from agent.graph.models import RunOrigin
from dynmodel.records.access import Access
from dynmodel.records.changelog.visibility import RowVisibility
from dynmodel.records.tables import BATCH_SIZE
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.state import ModelState, read_consistently

_PREFIX = "needs:"
_EVERY_ROW = "*"


def needs_of(access: Access, origins: Collection[str]) -> Iterator[str]:
    """For an answer with these origins: the user's grants, attributes and rows of each entity among them."""
    named = defaultdict[str, set[str]](set)
    for origin in origins:
        uid, _, key = origin.partition(":")
        named[uid].add(key)
    for uid, keys in named.items():
        if (entity_class := access.state.class_with(uid)) and (grants := _grants(access, entity_class)):
            yield from (f"{_PREFIX}{uid}:grant:{each}" for each in grants)
            for field in access.visible(entity_class).values():
                kind = "attribute" if field.attribute.permissions.view is None else "restricted"
                yield f"{_PREFIX}{uid}:{kind}:{field.attribute.uid}"
            if _EVERY_ROW not in grants:
                seen = RowVisibility.of(access).known_among(entity_class, map(int, filter(str.isdecimal, keys)))
                yield from (f"{_PREFIX}{uid}:row:{key}" for key in seen)


def unmet_needs(user: Any, origins: QuerySet[RunOrigin]) -> QuerySet[RunOrigin]:
    """Those of the origins that name something which the user may no longer see."""
    needs = defaultdict[tuple[str, str], set[str]](set)
    for name in origins.filter(name__startswith=_PREFIX).values_list("name", flat=True).distinct():
        _, uid, kind, what = name.split(":", 3)
        needs[uid, kind].add(what)

    def read(state: ModelState) -> QuerySet[RunOrigin]:
        access, names, kinds = Access(user, state), list[str](), list[Q]()
        for (uid, kind), wanted in needs.items():
            lost = _lost(access, state.class_with(uid), kind, wanted)
            if len(names) + len(lost) <= BATCH_SIZE:
                names += [f"{_PREFIX}{uid}:{kind}:{what}" for what in lost]
            else:
                # More than one query can name, so it errs towards hiding.
                kinds.append(Q(name__startswith=f"{_PREFIX}{uid}:{kind}:"))
        return origins.filter(Q(Q(name__in=names), *kinds, _connector=Q.OR))

    return read_consistently(read) if needs else origins.none()


def _lost(access: Access, entity_class: EntityClass | None, kind: str, wanted: set[str]) -> set[str]:
    if entity_class is None:
        return wanted
    if kind == "grant":
        grants = _grants(access, entity_class)
        return set() if _EVERY_ROW in grants else wanted - grants
    if kind == "row":
        return wanted - set(map(str, RowVisibility.of(access).known_among(entity_class, map(int, wanted))))
    seen = {each.attribute.uid for each in access.visible(entity_class).values()}
    # An attribute that was no secret does not become one by being removed.
    live = {each.attribute.uid for each in entity_class.fields.values()}
    return (wanted & live if kind == "attribute" else wanted) - seen


def _grants(access: Access, entity_class: EntityClass) -> set[str]:
    """Whether one condition is wider than another cannot be told, so each counts by its text."""
    wheres = access.limits("view", entity_class.entity)
    return {_EVERY_ROW} if wheres is None else {sha256(each.encode()).hexdigest()[:16] for each in wheres}
