"""Carries one person's edits over to a version that someone else has published meanwhile."""

from collections.abc import Iterator
from typing import Any

from dynmodel.schema.diff import show
from dynmodel.schema.document import ACTIONS, Document, Element, Grant, grant_in_words
from dynmodel.schema.renames import follow_renames
from dynmodel.schema.validation import validate
from dynmodel.schema.view_diff import saved_view_title
from dynmodel.schema.views import SavedView

_MISSING: Any = object()
#: The lists whose items have an identity, and the key that holds it.
_IDENTITY = {
    **dict.fromkeys(("entities", "enumerations", "attributes", "values"), "uid"),
    **dict.fromkeys(("rules", "automations", "reports"), "name"),
    "saved": "label",
}
#: The lists whose order means nothing, so that both sides can add to them.
_SETS = ("view", "add", "change", "delete", "unique", "replaces", "totals", "groups")
#: These depend on each other. Where both sides changed the type, an attribute is taken whole.
_SHAPE = ("type", "to", "enumeration")
#: Maps whose keys make sense only together.
_WHOLE = ("default", "board", "calendar")


def merge(base: Document, mine: Document, theirs: Document) -> tuple[Document, list[str]]:
    """All three have their uids. Where both changed the same thing, `mine` wins and the second value says so.

    It also tells of what is sound on each side and wrong in the two together, which is left for the user to mend.
    """
    conflicts: list[str] = []
    mine = _with_their_uids(base, mine, theirs)
    old, own, other = ({each.uid: each.name for _, each in side.elements()} for side in (base, mine, theirs))
    names = {**other, **{uid: name for uid, name in own.items() if name != old.get(uid) or uid not in other}}
    for uid, name in other.items():
        if name not in (old.get(uid), names[uid]):
            conflicts.append(f"They renamed {old.get(uid, name)} to {name}. Your name for it, {names[uid]}, stands.")
    # With the same names on all sides, a formula that only follows a rename is no edit.
    sides = (follow_renames(side, _renamed(side, names)).as_json() for side in (base, mine, theirs))
    merged = Document.model_validate(_Merger(conflicts).value(*sides, title="", key=""))
    told = [*_name_clashes(merged, mine), *_lost_targets(merged, mine, theirs)]
    known = {finding.id for finding in validate(mine)}
    uids = {uid for uid, _ in told}
    errors = (each for each in validate(merged) if each.id not in known and each.uid not in uids)
    conflicts += [message for _, message in told]
    conflicts += [f"Your edits and theirs do not fit together: {each.message}" for each in errors]
    return merged, conflicts


def _name_clashes(merged: Document, mine: Document) -> Iterator[tuple[str, str]]:
    """The uid and a message for each element whose name an earlier one has, unless that was so in `mine`."""
    own = {each.uid: each.name.lower() for _, each in mine.elements()}
    lists: list[tuple[str, tuple[Element, ...]]] = [("", merged.entities), ("", merged.enumerations)]
    lists += [(f"{each.name}.", each.attributes) for each in merged.entities]
    lists += [(f"{each.name}.", each.values) for each in merged.enumerations]
    for prefix, elements in lists:
        bearers: dict[str, Element] = {}
        for element in elements:
            first = bearers.setdefault(name := element.name.lower(), element)
            if first is not element and not own.get(first.uid) == own.get(element.uid) == name:
                message = (
                    f"You and they each have a different {prefix}{element.name}. Both are kept, so rename or remove "
                    "one, and then check whatever uses that name."
                )
                yield element.uid, message


def _lost_targets(merged: Document, mine: Document, theirs: Document) -> Iterator[tuple[str, str]]:
    """The uid and a message for each attribute whose entity or enumeration the other side has removed.

    That is told even where something else now has the name, since the attribute would silently use that instead.
    """
    kept, own, other, result = merged.uids(), _targets(mine), _targets(theirs), _targets(merged)
    for entity, attribute in merged.attributes():
        title, uid = f"{entity.name}.{attribute.name}", attribute.uid
        if not (name := attribute.to or attribute.enumeration):
            continue
        for meant, opposite, who, whose in ((own, other, "They", "your"), (other, own, "You", "their")):
            target = meant.get(uid)
            if target and target.name == name and target.uid not in kept and uid not in opposite:
                way_out = f"It now uses the other {name}." if uid in result else f"Change or remove {title}."
                yield uid, f"{who} removed {name}, which {whose} {title} needs. {way_out}"


def _targets(document: Document) -> dict[str, Element]:
    """By an attribute's uid, the entity or enumeration that it names."""
    entities = {each.name: each for each in document.entities}
    enumerations = {each.name: each for each in document.enumerations}
    return {
        each.uid: target
        for _, each in document.attributes()
        if (target := entities.get(each.to or "") or enumerations.get(each.enumeration or ""))
    }


def _renamed(document: Document, names: dict[str, str]) -> Document:
    return _mapped(document, lambda parent, each: {"name": names.get(each.uid, each.name)})


def _with_their_uids(base: Document, mine: Document, theirs: Document) -> Document:
    """What both have added under one name is one element."""
    taken, uids = base.uids() | mine.uids(), {}

    def note(parent: Any, each: Any) -> dict[str, str]:
        if each.uid not in taken:
            uids[type(each), parent and parent.uid, each.name] = each.uid
        return {}

    def adopt(parent: Any, each: Any) -> dict[str, str]:
        return {} if each.uid in known else {"uid": uids.get((type(each), parent and parent.uid, each.name), each.uid)}

    known = base.uids()
    _mapped(theirs, note)
    return _mapped(mine, adopt)


def _mapped(document: Document, changes: Any) -> Document:
    def owner(element: Any, key: str) -> Any:
        element = element.model_copy(update=changes(None, element))
        children = tuple(each.model_copy(update=changes(element, each)) for each in getattr(element, key))
        return element.model_copy(update={key: children})

    return document.model_copy(
        update={
            "entities": tuple(owner(each, "attributes") for each in document.entities),
            "enumerations": tuple(owner(each, "values") for each in document.enumerations),
        }
    )


class _Merger:
    def __init__(self, conflicts: list[str]) -> None:
        self._conflicts = conflicts

    def value(self, base: Any, mine: Any, theirs: Any, *, title: str, key: str) -> Any:
        if mine in (base, theirs):
            return theirs
        if theirs == base:
            return mine
        given = [each for each in (base, mine, theirs) if each is not _MISSING]
        old, own, other = (each if each is not _MISSING else type(given[0])() for each in (base, mine, theirs))
        # The formulas of a fill belong to its source.
        is_whole = key in _WHOLE or (key == "fill" and len({_source(each) for each in given}) > 1)
        if all(isinstance(each, dict) for each in given) and not is_whole:
            return self._map(old, own, other, title)
        if all(isinstance(each, list) for each in given):
            # A report's `values` are formulas, unlike an enumeration's.
            if key in _IDENTITY and all(isinstance(item, dict) for each in given for item in each):
                return self._elements(old, own, other, title, key)
            if key in _SETS:
                kept = [each for each in other if each in own or each not in old]
                merged = kept + [each for each in own if each not in old and each not in kept]
                return self._grants(old, own, other, merged, title, key) if key in ACTIONS else merged
        shown = show(None if theirs is _MISSING else theirs)
        self._conflicts.append(f"{title}: they set {key} to {shown:.200}. Your change stands instead.")
        return mine

    def _grants(self, base: Any, mine: Any, theirs: Any, merged: list[Any], title: str, action: str) -> list[Any]:
        """Grants add up, so keeping both sides' changes to one group would allow more than either meant."""
        for group in dict.fromkeys(map(_group, (*mine, *theirs))):
            old, own, other = ([each for each in side if _group(each) == group] for side in (base, mine, theirs))
            if own not in (old, other) and other != old:
                words = ", ".join(each if isinstance(each, str) else grant_in_words(Grant(**each)) for each in other)
                what = f"gave the permission to {action} to {words}" if other else f"no longer let {group} {action}"
                self._conflicts.append(f"{title}: they {what:.300}. Your change for {group} stands instead.")
                merged = [each for each in merged if _group(each) != group] + own
        return merged

    def _map(self, base: Any, mine: Any, theirs: Any, title: str) -> Any:
        shapes = [[side.get(name) for name in _SHAPE] for side in (base, mine, theirs)]
        if shapes[1] not in (shapes[0], shapes[2]) and shapes[2] != shapes[0]:
            self._conflicts.append(f"{title}: they made it {show(theirs.get('type'))}. Your change stands instead.")
            return mine
        merged = {
            name: self.value(*(side.get(name, _MISSING) for side in (base, mine, theirs)), title=title, key=name)
            for name in {**theirs, **mine}
        }
        return {name: value for name, value in merged.items() if value is not _MISSING}

    def _elements(self, base: Any, mine: Any, theirs: Any, title: str, parts: str) -> list[Any]:
        old, own, other = ({_identity(parts, each): each for each in side} for side in (base, mine, theirs))
        is_reordered = [key for key in own if key in old] != [key for key in old if key in own]
        merged = []
        for key in _interleaved(list(own), list(other)) if is_reordered else _interleaved(list(other), list(own)):
            name = _title(parts, title, own.get(key) or other[key])
            if key in own and key in other:
                merged.append(self.value(old.get(key, _MISSING), own[key], other[key], title=name, key=""))
            elif key not in old:
                merged.append(own.get(key) or other[key])
            elif key in own and own[key] != old[key]:
                self._conflicts.append(f"They removed {name}, which you changed. It comes back with your change.")
                merged.append(own[key])
            elif key in other and other[key] != old[key]:
                self._conflicts.append(f"They changed {name}, which you removed. It stays removed.")
        return merged


def _identity(parts: str, item: dict[str, Any]) -> str:
    return SavedView.model_validate(item).key if parts == "saved" else str(item[_IDENTITY[parts]])


def _title(parts: str, owner: str, item: dict[str, Any]) -> str:
    if parts == "saved":
        return f"{owner}, {saved_view_title(SavedView.model_validate(item))}"
    return f"report {item['name']}" if parts == "reports" else ".".join(filter(None, [owner, item["name"]]))


def _source(fill: str | dict[str, Any]) -> str | None:
    return None if isinstance(fill, str) else fill.get("from")


def _group(grant: str | dict[str, str]) -> str:
    return grant if isinstance(grant, str) else grant["group"]


def _interleaved(first: list[str], second: list[str]) -> list[str]:
    """`first`, with each further key of `second` just before the next one that they share."""
    known = set(first)
    waiting: list[str] = []
    before: dict[str, list[str]] = {}
    for key in second:
        if key in known:
            before[key], waiting = waiting, []
        else:
            waiting.append(key)
    return [*(each for key in first for each in (*before.get(key, ()), key)), *waiting]
