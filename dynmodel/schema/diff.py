"""What differs between two documents, matched by uid and told in plain words."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from dynmodel.schema.document import Attribute, Document, Element, Entity, Enumeration, EnumValue

Kind = Literal["added", "removed", "renamed", "changed", "reordered"]
ElementKind = Literal["entity", "attribute", "enumeration", "value"]

_KINDS: dict[type[Element], ElementKind] = {
    Entity: "entity",
    Attribute: "attribute",
    Enumeration: "enumeration",
    EnumValue: "value",
}
_CHILDREN: dict[type[Element], str] = {Entity: "attributes", Enumeration: "values"}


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
    words = [f"reference to {attribute.to}" if attribute.to else attribute.enumeration or attribute.type]
    words += [flag for flag in ("required", "unique", "index") if getattr(attribute, flag)]
    words += [f"{key} {value}" for key in ("default", "min", "max") if (value := getattr(attribute, key)) is not None]
    if attribute.on_delete != "protect":
        words.append(f"on delete {attribute.on_delete}")
    return ", ".join(words)


def show(value: Any) -> str:
    """An option's value in a sentence."""
    if value is None or value == {}:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def contents(element: Element) -> str:
    """What an element holds, as it follows the element's name in a sentence."""
    if isinstance(element, Attribute):
        return f" ({summarise(element)})"
    if isinstance(element, Entity) and element.attributes:
        return " with " + ", ".join(each.name + contents(each) for each in element.attributes)
    if isinstance(element, Enumeration):
        return " with " + ", ".join(value.name for value in element.values)
    return ""


class _Differ:
    def __init__(self, before: Document, after: Document) -> None:
        self.before, self.after = before, after

    def changes(self) -> Iterator[Change]:
        yield from self._compare([], self.before.enumerations, self.after.enumerations)
        yield from self._compare([], self.before.entities, self.after.entities)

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
        old, new = (each.model_dump(mode="json", exclude={"name", children}) for each in (before, after))
        details = [
            f"{key} from {show(_brief(old[key]))} to {show(_brief(new[key]))}"
            for key in new
            if old[key] != new[key]
            and not self._follows_rename(key, before, after)
            # A new type may only spell the same default or bound in its own way.
            and not (old.get("type") != new.get("type") and show(old[key]) == show(new[key]))
        ]
        if details:
            yield _change("changed", subject, f"Change {_title(subject)}: {'; '.join(details)}")
        if children:
            yield from self._compare(subject, getattr(before, children), getattr(after, children))

    def _follows_rename(self, key: str, before: Element, after: Element) -> bool:
        """Whether `key` still means the same element, whose rename is told elsewhere."""
        uids = []
        for document, element in ((self.before, before), (self.after, after)):
            scopes: dict[str, Sequence[Element]] = {
                "to": document.entities,
                "enumeration": document.enumerations,
                "display": getattr(element, "attributes", ()),
            }
            uids.append(next((each.uid for each in scopes.get(key, ()) if each.name == getattr(element, key)), None))
        return uids[0] is not None and uids[0] == uids[1]


def _brief(value: Any) -> Any:
    return {key: item for key, item in value.items() if item != []} if isinstance(value, dict) else value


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
