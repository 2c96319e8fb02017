"""Carries a rename to every place that uses the old name: links, defaults, formulas, constraints and views."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from dynmodel.schema.document import ACTIONS, Attribute, Document, E, Entity, Grant, Part, Views
from dynmodel.schema.formulas.checking import without_aliases
from dynmodel.schema.formulas.tree import NULL, Type
from dynmodel.schema.scope import Aliases, Scope, reverse_name

P = TypeVar("P", bound=Part)
FORMULA_KEYS = ("formula", "default_formula", "on_save", "fill")
Pairing = Callable[[Sequence[Any], Sequence[Any]], Iterable[tuple[Any, Any]]]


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
    return linked.model_copy(update={"entities": tuple(_rewrite(each, each, scope, keys) for each in linked.entities)})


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
        return _updated(attribute, to=to, enumeration=enumeration if attribute.enumeration else None, default=default)

    return _updated(entity, attributes=tuple(map(relink, entity.attributes)))


def _rewrite(entity: Entity, home: Entity, scope: Scope, keys: Sequence[str]) -> Entity:
    def name(text: str) -> str:
        return scope.aliases.members.get((home.name, text), text)

    def formula(text: str | None, result: Type = NULL) -> str | None:
        return text and without_aliases(scope, home, text, result)

    def attribute(each: Attribute) -> Attribute:
        return _updated(each, **{key: formula(getattr(each, key), Type.of(each)) for key in keys})

    def grant(each: str | Grant) -> str | Grant:
        return each if isinstance(each, str) else _updated(each, where=formula(each.where))

    grants = {action: tuple(map(grant, getattr(entity.permissions, action))) for action in ACTIONS}
    return _updated(
        entity,
        locked=formula(entity.locked),
        permissions=_updated(entity.permissions, **grants),
        display=entity.display and name(entity.display),
        attributes=tuple(map(attribute, entity.attributes)),
        unique=tuple(
            _updated(each, attributes=tuple(map(name, each.attributes)), where=formula(each.where))
            for each in entity.unique
        ),
        rules=tuple(_updated(each, check=formula(each.check)) for each in entity.rules),
        views=map_view_names(entity.views, name),
    )


def map_view_names(views: Views, change: Callable[[str], str | None]) -> Views:
    """The views with each attribute name changed, or left out where `change` gives None."""

    def changed(terms: tuple[str, ...] | None) -> tuple[str, ...] | None:
        signed = (("-" * term.startswith("-"), change(term.removeprefix("-"))) for term in terms or ())
        return None if terms is None else tuple(sign + name for sign, name in signed if name is not None)

    sections = (_updated(each, attributes=changed(each.attributes)) for each in views.form.sections)
    return _updated(
        views,
        list=_updated(views.list, **{key: changed(terms) for key, terms in views.list}),
        form=_updated(views.form, sections=tuple(sections), read_only=changed(views.form.read_only)),
    )


def _updated(part: P, **changes: Any) -> P:
    return (
        part if all(getattr(part, key) == value for key, value in changes.items()) else part.model_copy(update=changes)
    )
