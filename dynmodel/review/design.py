"""Findings that come from setting a document beside the live one, without reading rows."""

from collections.abc import Iterator, Sequence

from dynmodel.schema import Document, Entity, Finding, Severity
from dynmodel.schema.document import Element
from dynmodel.schema.uids import is_replacement
from dynmodel.storage.state import ModelState


def check_identities(document: Document, state: ModelState) -> Iterator[Finding]:
    """A live name under a uid that is unknown here would silently retire the data and start empty."""
    known, kept = state.catalogue.uids(), document.uids()
    live = {element.uid: element for _, element in state.document.elements()}

    def compare(parent: list[Element], before: Sequence[Element], after: Sequence[Element]) -> Iterator[Finding]:
        dropped = {element.name: element.uid for element in before if element.uid not in kept}
        for element in after:
            namesake = dropped.get(element.name)
            if namesake and element.uid not in known and not is_replacement(element.uid, namesake):
                title = ".".join(each.name for each in (*parent, element))
                message = (
                    f"{title} is live under the uid {namesake}, and {element.uid} would replace it with "
                    "an empty one. Delete the uid to keep the data, or publish its removal first."
                )
                yield Finding.about([*parent, element], "UID_MISMATCH", message, "uid")
            for key in vars(element).keys() & {"attributes", "values"}:
                yield from compare([element], getattr(live.get(element.uid), key, ()), getattr(element, key, ()))

    yield from compare([], state.document.enumerations, document.enumerations)
    yield from compare([], state.document.entities, document.entities)


def check_design(document: Document, state: ModelState) -> Iterator[Finding]:
    """Advice is given when its cause appears, and not again at every later publish."""
    live = {entity.uid: entity for entity in state.document.entities}
    kept = {entity.uid for entity in document.entities}
    removed = {_outline(entity): entity for uid, entity in live.items() if uid not in kept and entity.attributes}
    for entity in document.entities:
        before = live.get(entity.uid)
        if before:
            yield from _check_lookalike_renames(before, entity)
        elif not entity.fill and (old := removed.pop(_outline(entity), None)):
            message = (
                _starts_empty(entity.name, old)
                if old.name == entity.name
                else (
                    f"{old.name} is removed and {entity.name} is added with the same attributes. If that is a rename, "
                    f"give {entity.name} `uid: {old.uid}` and it keeps the records."
                )
            )
            yield Finding.about([entity], "POSSIBLE_RENAME", message, severity=Severity.ADVICE)
        if not entity.display_attribute and not entity.extends and (before is None or before.display_attribute):
            message = (
                f'{entity.name} has no display attribute, so its records will be shown as "{entity.label_in()} 1" '
                "and so on. Set `display` to name them."
            )
            yield Finding.about([entity], "NO_DISPLAY_ATTRIBUTE", message, severity=Severity.ADVICE)
        if not entity.permissions.groups() and (before is None or before.permissions.groups()):
            message = f"No group has access to {entity.name}, so only superusers will. Set `permissions` to share it."
            yield Finding.about([entity], "NO_GROUP_HAS_ACCESS", message, severity=Severity.ADVICE)


def _starts_empty(title: str, old: Element) -> str:
    return f"{title} is removed and added again, so it starts empty. To keep its data, give it `uid: {old.uid}`."


def _outline(entity: Entity) -> frozenset[tuple[str, str]]:
    return frozenset((attribute.name, attribute.type) for attribute in entity.attributes)


def _check_lookalike_renames(before: Entity, after: Entity) -> Iterator[Finding]:
    old_uids, new_uids = ({attribute.uid for attribute in entity.attributes} for entity in (before, after))
    removed = {attribute.type: attribute for attribute in before.attributes if attribute.uid not in new_uids}
    for attribute in after.attributes:
        if (
            attribute.uid not in old_uids
            and not (attribute.fill or attribute.formula)
            and (old := removed.pop(attribute.type, None))
        ):
            message = (
                _starts_empty(f"{after.name}.{old.name}", old)
                if old.name == attribute.name
                else (
                    f"{after.name}.{old.name} is removed and {attribute.name} is added. If that is a rename, "
                    f"give {attribute.name} `uid: {old.uid}` and it keeps the values."
                )
            )
            yield Finding.about([after, attribute], "POSSIBLE_RENAME", message, severity=Severity.ADVICE)
