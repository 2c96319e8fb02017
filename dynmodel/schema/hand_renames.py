"""Follows the renames in a document that was edited by hand, where the uses may or may not have been brought along."""

from typing import Any

from dynmodel.schema.document import ACTIONS, Document, Entity, Permissions, named
from dynmodel.schema.renames import FORMULA_KEYS, follow_merges, old_names, rewrite_uses
from dynmodel.schema.scope import Aliases, Scope, reverse_name

_ATTRIBUTE_KEYS = ("to", "enumeration", "default", *FORMULA_KEYS)


def follow_hand_renames(baseline: Document, document: Document) -> Document:
    """A use is read in the baseline's names if it is as the baseline has it, or holds a name that is gone.

    Any other was written with the new names in mind. That matters where an old name has a new bearer.
    """
    if aliases := old_names(baseline, document):
        before = {entity.uid: entity for entity in baseline.entities}
        variants = (rewrite_uses(document, each).entities for each in (_gone(aliases, document), aliases))
        entities = (_entity(before.get(each[0].uid), *each) for each in zip(document.entities, *variants, strict=True))
        document = document.model_copy(update={"entities": tuple(entities)})
    old_values = {each.uid: {value.name for value in each.values} for each in baseline.enumerations}
    heirs = {
        (each.name, name): value.name
        for each in document.enumerations
        for value in each.values
        for name in value.replaces
        if name in old_values.get(each.uid, ()) and not named(each.values, name)
    }
    return follow_merges(document, heirs)


def _gone(aliases: Aliases, document: Document) -> Aliases:
    """Those that are no longer the name of anything."""
    scope = Scope(document)
    members = {(entity.name, attribute.name) for entity, attribute in document.attributes()}
    members |= {(each.to, reverse_name(entity, each)) for entity, each in document.attributes() if each.to}
    values = {(each.name, value.name) for each in document.enumerations for value in each.values}
    return Aliases(
        {old: new for old, new in aliases.entities.items() if not scope.entity(old)},
        {old: new for old, new in aliases.enumerations.items() if not scope.enumeration(old)},
        {old: new for old, new in aliases.members.items() if old not in members},
        {old: new for old, new in aliases.values.items() if old not in values},
    )


def _pick(old: Any, written: Any, without_gone: Any, rewritten: Any) -> Any:
    return rewritten if written == old or without_gone != written else written


def _part(keys: tuple[str, ...], old: Any, *variants: Any) -> Any:
    picked = {key: _pick(getattr(old, key, None), *(getattr(each, key) for each in variants)) for key in keys}
    return variants[0].model_copy(update=picked)


def _permissions(old: Entity | None, *variants: Entity) -> Permissions:
    lists: dict[str, Any] = {}
    for action in ACTIONS:
        earlier = getattr(old.permissions, action) if old else ()
        beside = zip(*(getattr(each.permissions, action) for each in variants), strict=True)
        lists[action] = tuple(_pick(each[0] if each[0] in earlier else None, *each) for each in beside)
    return variants[0].permissions.model_copy(update=lists)


def _entity(old: Entity | None, *variants: Entity) -> Entity:
    attributes = {each.uid: each for each in old.attributes} if old else {}
    rules, unique = ({each.name: each for each in old.rules}, dict(enumerate(old.unique))) if old else ({}, {})

    def beside(key: str) -> Any:
        return zip(*(getattr(each, key) for each in variants), strict=True)

    parts = {
        "attributes": tuple(
            _part(_ATTRIBUTE_KEYS, attributes.get(each[0].uid), *each) for each in beside("attributes")
        ),
        "rules": tuple(_part(("check",), rules.get(each[0].name), *each) for each in beside("rules")),
        "permissions": _permissions(old, *variants),
        "unique": tuple(_pick(unique.get(at), *each) for at, each in enumerate(beside("unique"))),
    }
    entity: Entity = _part(("display", "views", "locked"), old, *variants).model_copy(update=parts)
    return entity
