"""What differs between two documents, matched by uid and told in plain words."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from dynmodel.schema.document import (
    Attribute,
    Document,
    Element,
    Entity,
    Enumeration,
    EnumValue,
    Grant,
    History,
    grant_in_words,
)
from dynmodel.schema.entity_fill import EntityFill
from dynmodel.schema.notation.formats import WAYS_IN_WORDS
from dynmodel.schema.renames import as_renamed, by_uid, old_names
from dynmodel.schema.scope import Scope
from dynmodel.schema.view_diff import Kind, compare_reports, saved_view_in_words, saved_view_title
from dynmodel.schema.view_renames import rewrite_report
from dynmodel.schema.views import SavedView

ElementKind = Literal["entity", "attribute", "enumeration", "value", "report"]

_KINDS: dict[type[Element], ElementKind] = {
    Entity: "entity",
    Attribute: "attribute",
    Enumeration: "enumeration",
    EnumValue: "value",
}
_CHILDREN: dict[type[Element], str] = {Entity: "attributes", Enumeration: "values"}
_NESTED = {"views": "", "list": "list ", "form": "form ", "menu": "menu ", "permissions": "permission to "}
_NESTED |= {"board": "board ", "calendar": "calendar "}
_WORDS = {"board by": "board grouping", "calendar starts": "calendar start", "calendar ends": "calendar end"}


class Change(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Kind
    element: ElementKind
    uid: str
    entity: str | None = None
    attribute: str | None = None
    message: str


def diff(before: Document, after: Document) -> list[Change]:
    """Empty exactly when the documents are equal. Both must have all their uids."""
    return list(_Differ(before, after).changes())


def summarise(attribute: Attribute) -> str:
    """An attribute's type and main options, such as "email, required, unique"."""
    link = f"many {attribute.to}" if attribute.type == "many" else f"reference to {attribute.to}"
    words = [link if attribute.to else attribute.enumeration or attribute.type]
    words += [flag for flag in ("required", "unique", "index", "inline") if getattr(attribute, flag)]
    keys = ("default", "default_formula", "formula", "on_save", "fill", "min", "max", "pattern", "unit", "accept")
    words += [f"{key} {show(value)}" for key in keys if (value := getattr(attribute, key)) is not None]
    words += [f"reading texts {WAYS_IN_WORDS[way]}" for way in (attribute.date_order, attribute.decimal_mark) if way]
    if attribute.create_missing:
        words.append("creating missing records")
    if attribute.on_delete != "protect":
        words.append(f"on delete {attribute.on_delete}")
    return ", ".join(words)


def show(value: Any) -> str:
    """An option's value in a sentence."""
    if value is None or value in ({}, []):
        return "none"
    if isinstance(value, list):
        return ", ".join(f"({show(each)})" if isinstance(each, dict | list) else show(each) for each in value)
    if isinstance(value, dict):
        return "; ".join(f"{key}: {show(each)}" for key, each in value.items())
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def contents(element: Element) -> str:
    """What an element holds, as it follows the element's name in a sentence."""
    if isinstance(element, Attribute):
        return f" ({summarise(element)})"
    if isinstance(element, Entity):
        listed = ", ".join(each.name + contents(each) for each in element.attributes)
        fill = f", filled with {element.fill.describe()}" if element.fill else ""
        return (f" for {element.extends}" if element.extends else "") + (f" with {listed}" if listed else "") + fill
    if isinstance(element, Enumeration):
        return " with " + ", ".join(value.name for value in element.values)
    return ""


class _Differ:
    def __init__(self, before: Document, after: Document) -> None:
        self.before, self.after = before, after

    def changes(self) -> Iterator[Change]:
        yield from self._compare([], self.before.enumerations, self.after.enumerations)
        entities, reports = self.before.entities, self.before.reports
        if aliases := old_names(self.before, self.after):
            # A rename is told once, and not again at each place that follows it.
            scope = Scope(self.after, aliases)
            renamed = {old.uid: as_renamed(old, new, scope) for old, new in by_uid(entities, self.after.entities)}
            entities = tuple(renamed.get(entity.uid, entity) for entity in entities)
            reports = tuple(rewrite_report(report, scope) for report in reports)
        yield from self._compare([], entities, self.after.entities)
        for kind, report, message in compare_reports(reports, self.after.reports):
            yield Change(kind=kind, element="report", uid=report.uid, message=message)

    def _compare(self, parent: list[Element], before: Sequence[Element], after: Sequence[Element]) -> Iterator[Change]:
        old, new = {each.uid: each for each in before}, {each.uid: each for each in after}
        for element in after:
            subject = [*parent, element]
            if element.uid not in old:
                yield _change("added", subject, f"Add {_title(subject)}{contents(element)}")
            elif element != old[element.uid]:
                yield from self._compare_one(subject, old[element.uid])
        for element in before:
            if element.uid not in new:
                yield _change("removed", [*parent, element], f"Remove {_title([*parent, element])}")
        kept_before, kept_after = [uid for uid in old if uid in new], [uid for uid in new if uid in old]
        if moved := next((uid for uid, was in zip(kept_after, kept_before, strict=True) if uid != was), None):
            subject = [*parent, new[moved]]
            yield _change("reordered", subject, f"Change the order, starting at {_title(subject)}")

    def _compare_one(self, subject: list[Element], before: Element) -> Iterator[Change]:
        after = subject[-1]
        if before.name != after.name:
            yield _change("renamed", subject, f"Rename {_title([*subject[:-1], before])} to {after.name}")
        children = _CHILDREN.get(type(after), "")
        old, new = (_keys(each, without={"name", children}) for each in (before, after))
        details = [
            _detail(key, old.get(key), new.get(key))
            for key in {**new, **old}
            if old.get(key) != new.get(key)
            # A new type may only spell the same default or bound in its own way.
            and not (old.get("type") != new.get("type") and show(old.get(key)) == show(new.get(key)))
        ]
        details = details or [
            f"the order of its {kind}s"
            for kind in ("rule", "automation", "saved view")
            if _order(kind, old, new) != _order(kind, new, old)
        ]
        if details:
            yield _change("changed", subject, f"Change {_title(subject)}: {'; '.join(details)}")
        if children:
            yield from self._compare(subject, getattr(before, children), getattr(after, children))


def _detail(key: str, old: Any, new: Any) -> str:
    if not key.startswith("automation "):
        return f"{key} from {show(old)} to {show(new)}"
    # Its description is a phrase of its own, which "from" and "to" would run into.
    if old and new:
        return f"{key} from ({old}) to ({new})"
    return f"add the {key} ({new})" if new else f"remove the {key}"


def _keys(element: Element, without: set[str]) -> dict[str, Any]:
    """The element's keys as JSON, with each rule, automation and saved view under a key of its own."""
    plain, brief = (element.model_dump(mode="json", exclude=without, exclude_defaults=each) for each in (False, True))
    keys = {key: brief.get(key, None if isinstance(value, dict | list) else value) for key, value in plain.items()}
    if isinstance(element, Entity):
        for rule in element.rules:
            keys[f"rule {rule.name}"] = rule.check + (f" (message: {show(rule.message)})" if rule.message else "")
        keys["unique"] = [
            f"({show(list(each.attributes))}{f' where {each.where}' * bool(each.where)})" for each in element.unique
        ]
        keys |= {f"automation {each.name}": each.describe() for each in element.automations}
        del keys["rules"], keys["automations"]
        keys["history"] = plain["history"]
    return dict(flattened(keys))


def flattened(keys: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """So that a change to one list of a view is told as that, and not as a change to all the views."""
    for key, value in keys.items():
        if key == "history":
            yield "days of history", History.model_validate(value).keep_days
        elif prefix == _NESTED["permissions"] and value:
            yield prefix + key, [each if isinstance(each, str) else grant_in_words(Grant(**each)) for each in value]
        elif key == "fill" and isinstance(value, dict):
            yield key, f"({EntityFill.model_validate(value).describe()})"
        elif key == "saved":
            views = map(SavedView.model_validate, value)
            yield from ((saved_view_title(view), saved_view_in_words(view)) for view in views)
        elif key in _NESTED and isinstance(value, dict | None):
            yield from flattened(value or {}, f"{prefix}{_NESTED[key]}")
        else:
            # In there, an empty list is a choice and not the default.
            words = prefix + key.replace("read_only", "read-only")
            yield _WORDS.get(words, words), "an empty list" if prefix and value == [] else value


def _order(kind: str, keys: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [key for key in keys if key in other and key.startswith(f"{kind} ")]


def _title(subject: Sequence[Element]) -> str:
    return f"{_KINDS[type(subject[-1])]} {'.'.join(element.name for element in subject)}"


def _change(kind: Kind, subject: Sequence[Element], message: str) -> Change:
    return Change(
        kind=kind,
        element=_KINDS[type(subject[-1])],
        uid=subject[-1].uid,
        entity=subject[0].name if isinstance(subject[0], Entity) else None,
        attribute=subject[-1].name if isinstance(subject[-1], Attribute) else None,
        message=message,
    )
