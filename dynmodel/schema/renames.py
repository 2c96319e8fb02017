"""Carries a rename to every place that uses the old name: links, defaults, formulas, constraints, views and reports."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from dynmodel.schema.automations.renames import rewrite_automation
from dynmodel.schema.document import ACTIONS, Attribute, Document, E, Entity, Grant, named
from dynmodel.schema.entity_fill import EntityFill
from dynmodel.schema.formulas.checking import without_aliases
from dynmodel.schema.formulas.queries import where_without_aliases
from dynmodel.schema.formulas.tree import NULL, Type
from dynmodel.schema.scope import Aliases, Scope, reverse_name
from dynmodel.schema.view_renames import map_view_names, rewrite_report, updated

FORMULA_KEYS = ("formula", "default_formula", "on_save", "fill")
Pairing = Callable[[Sequence[Any], Sequence[Any]], Iterable[tuple[Any, Any]]]
#: An alias that nothing can be called, so that a removed element's name does not come to mean a new one.
_REMOVED = "(removed)"


def by_uid(before: Sequence[E], after: Sequence[E]) -> Iterator[tuple[E, E]]:
    old = {element.uid: element for element in before}
    return ((old[element.uid], element) for element in after if element.uid in old)


def follow_renames(before: Document, after: Document) -> Document:
    """For an operation, which leaves every element in its place. New elements have no uid to be matched by."""
    return rewrite_uses(after, old_names(before, after, zip))


def old_names(before: Document, after: Document, pair: Pairing = by_uid) -> Aliases:
    """The names in `before` of the elements that `after` calls otherwise."""
    aliases, old_scope = Aliases(), Scope(before)
    for old, new in pair(before.enumerations, after.enumerations):
        if old.name != new.name:
            aliases.enumerations[old.name] = new.name
        renamed = ((was, now) for was, now in pair(old.values, new.values) if was.name != now.name)
        aliases.values.update({(new.name, was.name): now.name for was, now in renamed})
    entities = list(pair(before.entities, after.entities))
    aliases.entities.update({old.name: new.name for old, new in entities if old.name != new.name})
    for old, new in entities:
        for was, now in pair(old.attributes, new.attributes):
            if was.name != now.name:
                aliases.members[new.name, was.name] = now.name
            if was.to and now.to and (name := reverse_name(old, was)) != reverse_name(new, now):
                target = old_scope.entity(was.to)
                meant = old_scope.members(target).get(name) if target else None
                if meant and meant.is_reverse and meant.attribute is was:
                    aliases.members[aliases.entities.get(was.to, was.to), name] = reverse_name(new, now)
    return aliases


def strict_old_names(before: Document, after: Document) -> Aliases:
    """As `old_names`, and the name of an attribute, a list or a value that `after` lacks stands for nothing."""
    aliases, old_scope, new_scope = old_names(before, after), Scope(before), Scope(after)
    for old, new in by_uid(before.entities, after.entities):
        names = {(each.attribute.uid, each.is_reverse): name for name, each in new_scope.members(new).items()}
        for name, member in old_scope.members(old).items():
            if (now := names.get((member.attribute.uid, member.is_reverse), _REMOVED)) != name:
                aliases.members[new.name, name] = now
    for was, enumeration in by_uid(before.enumerations, after.enumerations):
        uids = {value.uid for value in enumeration.values}
        aliases.values.update({(enumeration.name, each.name): _REMOVED for each in was.values if each.uid not in uids})
    return aliases


def follow_merges(document: Document, heirs: dict[tuple[str, str], str]) -> Document:
    """`heirs` maps an enumeration and a removed value to the value that replaces it.

    Fills stay as they are: they read the rows from before the merge.
    """
    return rewrite_uses(document, Aliases(values=heirs), ("formula", "default_formula", "on_save"))


def rewrite_uses(document: Document, aliases: Aliases, keys: Sequence[str] = FORMULA_KEYS) -> Document:
    if not aliases:
        return document
    # Formulas are resolved along the links, so those must be right first.
    linked = document.model_copy(update={"entities": tuple(_relink(each, aliases) for each in document.entities)})
    scope = Scope(linked, aliases)
    entities = tuple(_rewrite(each, each, scope, keys) for each in linked.entities)
    reports = tuple(rewrite_report(each, scope) for each in linked.reports)
    return linked.model_copy(update={"entities": entities, "reports": reports})


def as_renamed(old: Entity, new: Entity, scope: Scope) -> Entity:
    """`old` as it would read after nothing but the renames in the scope's aliases. Its own names stay."""
    return _rewrite(_relink(old, scope.aliases), new, scope, FORMULA_KEYS)


def _relink(entity: Entity, aliases: Aliases) -> Entity:
    def relink(attribute: Attribute) -> Attribute:
        enumeration = aliases.enumerations.get(str(attribute.enumeration), attribute.enumeration)
        default = attribute.default
        if enumeration and isinstance(default, str):
            default = aliases.values.get((enumeration, default), default)
        to = aliases.entities.get(attribute.to, attribute.to) if attribute.to else None
        return updated(attribute, to=to, enumeration=enumeration if attribute.enumeration else None, default=default)

    return updated(entity, attributes=tuple(map(relink, entity.attributes)))


def _rewrite(entity: Entity, home: Entity, scope: Scope, keys: Sequence[str]) -> Entity:
    def name(text: str) -> str:
        return scope.aliases.members.get((home.name, text), text)

    def formula(text: str | None, result: Type = NULL) -> str | None:
        return text and without_aliases(scope, home, text, result)

    def attribute(each: Attribute) -> Attribute:
        return updated(each, **{key: formula(getattr(each, key), Type.of(each)) for key in keys})

    def grant(each: str | Grant) -> str | Grant:
        return each if isinstance(each, str) else updated(each, where=formula(each.where))

    grants = {action: tuple(map(grant, getattr(entity.permissions, action))) for action in ACTIONS}
    return updated(
        entity,
        locked=formula(entity.locked),
        fill=_rewrite_fill(entity.fill, home, scope) if entity.fill and "fill" in keys else entity.fill,
        automations=tuple(rewrite_automation(each, home, scope) for each in entity.automations),
        permissions=updated(entity.permissions, **grants),
        display=entity.display and name(entity.display),
        attributes=tuple(map(attribute, entity.attributes)),
        unique=tuple(
            updated(each, attributes=tuple(map(name, each.attributes)), where=formula(each.where))
            for each in entity.unique
        ),
        rules=tuple(updated(each, check=formula(each.check)) for each in entity.rules),
        views=map_view_names(entity.views, name, lambda text: text and where_without_aliases(scope, home, text)),
    )


def _rewrite_fill(fill: EntityFill, home: Entity, scope: Scope) -> EntityFill:
    """What it reads may have been removed, and is then left as it is."""
    aliases, (name, links) = scope.aliases, fill.source
    name = aliases.entities.get(name, name)
    source = scope.entity(name)

    def formula(text: str, attribute: Attribute | None = None) -> str:
        return without_aliases(scope, source, text, Type.of(attribute) if attribute else NULL) if source else text

    given = {aliases.members.get((home.name, key), key): text for key, text in fill.with_.items()}
    changes = {
        "from_": f"{name}.{aliases.members.get((name, links), links)}" if links else name,
        "where": fill.where and formula(fill.where),
        "with_": {key: formula(text, named(home.all_attributes, key)) for key, text in given.items()},
    }
    return fill.model_copy(update=changes)
