"""Follows the renames in a document that was edited by hand, where the uses may or may not have been brought along."""

from typing import Any

from dynmodel.schema.automations.renames import pick_automations
from dynmodel.schema.document import ACTIONS, Document, Entity, Permissions, named
from dynmodel.schema.renames import FORMULA_KEYS, follow_merges, old_names, rewrite_uses
from dynmodel.schema.reports import Report
from dynmodel.schema.scope import Aliases, Scope, reverse_name
from dynmodel.schema.views import FormView, ListView, Views

_ATTRIBUTE_KEYS = ("to", "enumeration", "default", *FORMULA_KEYS)
_SAVED_VIEW_KEYS = ("where", "ordering", "columns", "group_by")
_REPORT_KEYS = ("of", "where", "by", "values")


def follow_hand_renames(baseline: Document, document: Document) -> Document:
    """A use is read in the baseline's names if it is as the baseline has it, or holds a name that is gone.

    Any other was written with the new names in mind. That matters where an old name has a new bearer.
    """
    if aliases := old_names(baseline, document):
        before = {entity.uid: entity for entity in baseline.entities}
        variants = (document, *(rewrite_uses(document, each) for each in (_gone(aliases, document), aliases)))
        beside = zip(*(each.entities for each in variants), strict=True)
        entities = tuple(_entity(before.get(each[0].uid), *each) for each in beside)
        document = document.model_copy(update={"entities": entities, "reports": _reports(baseline, *variants)})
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


def _views(old: Views, *variants: Views) -> Views:
    """The list and the form are read as one use. The totals, each saved view, the board and the calendar are others."""

    def list_and_form(views: Views) -> tuple[ListView, FormView]:
        return views.list.model_copy(update={"totals": None, "saved": ()}), views.form

    listing, form = _pick(*map(list_and_form, (old, *variants)))
    earlier = {each.key: each for each in old.list.saved}
    beside = zip(*(each.list.saved for each in variants), strict=True)
    saved = tuple(_part(_SAVED_VIEW_KEYS, earlier.get(each[0].key), *each) for each in beside)
    totals = _pick(*(each.list.totals for each in (old, *variants)))
    views: Views = _part(("board", "calendar"), old, *variants)
    return views.model_copy(
        update={"list": listing.model_copy(update={"totals": totals, "saved": saved}), "form": form}
    )


def _reports(baseline: Document, *variants: Document) -> tuple[Report, ...]:
    earlier, reports = {each.name: each for each in baseline.reports}, []
    for written, without_gone, rewritten in zip(*(each.reports for each in variants), strict=True):
        report = _part(_REPORT_KEYS, earlier.get(written.name), written, without_gone, rewritten)
        # Where `of` means the new bearer of an old name, `rewritten` has read the formulas in another entity.
        reports.append(report if report.of == rewritten.of else without_gone)
    return tuple(reports)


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
        "views": _views(old.views if old else Views(), *(each.views for each in variants)),
        "automations": pick_automations(old, variants, _pick),
        "unique": tuple(_pick(unique.get(at), *each) for at, each in enumerate(beside("unique"))),
    }
    entity: Entity = _part(("display", "locked", "fill"), old, *variants).model_copy(update=parts)
    return entity
