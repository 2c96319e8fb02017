"""The published model as one user may see it, in pieces that each fit an answer."""

from collections.abc import Iterable, Iterator
from typing import Any

from agent.mcp.answers import MAX_ANSWER_CHARACTERS, Json, fits, in_batches, shortened
from dynmodel.errors import NotFoundError
from dynmodel.http.gate import can_read_model
from dynmodel.records.access import Access
from dynmodel.schema import Attribute, Entity, Enumeration
from dynmodel.schema.document import ACTIONS
from dynmodel.schema.hosts import is_host
from dynmodel.schema.names import loose_key, quote, suggest

#: A piece has a heading and a batch of members, and a page holds at least one piece.
_ROOM = MAX_ANSWER_CHARACTERS // 4
#: What it takes to read and write records. A formula or a grant could name something that the user may not see.
_OPEN_ENTITY_KEYS = ("name", "label", "plural", "description")
_OPEN_ATTRIBUTE_KEYS = (
    *("name", "label", "type", "description", "enumeration", "required", "unique", "default"),
    *("length", "digits", "places", "min", "max", "pattern", "unit"),
)

#: The key of the answer that a piece is listed under, and the piece.
Piece = tuple[str, Json]


class Outline:
    """Whoever manages the model sees all of it, as in the builder. Others see what they may view or add."""

    def __init__(self, access: Access) -> None:
        self._access, self._scope = access, access.state.layout.scope
        self._sees_all = can_read_model(access.user)
        self.entities = {each.name: each for each in access.state.document.entities if self._is_shown(each)}

    def named(self, name: str) -> Entity | Enumeration:
        if name in self.entities:
            return self.entities[name]
        enumerations = {each.name: each for each in self.enumerations()}
        if name not in enumerations:
            known = [*self.entities, *enumerations]
            raise NotFoundError(f"You can see no entity or enumeration named {quote(name)}.{suggest(name, known)}")
        return enumerations[name]

    def enumerations(self) -> list[Enumeration]:
        return list(self._scope.document.enumerations) if self._sees_all else self._used_by(self.entities.values())

    def matching(self, search: str) -> list[Entity | Enumeration]:
        """Those with every word in a name, label or description: their own, or a member's."""
        words = [loose_key(word) for word in search.split()]

        def matches(element: Entity | Enumeration) -> bool:
            members = self._attributes(element) if isinstance(element, Entity) else element.values
            texts = ((each.name, each.label, getattr(each, "description", None)) for each in (element, *members))
            found = loose_key("|".join(str(text) for each in texts for text in each if text))
            return all(word in found for word in words)

        elements: list[Entity | Enumeration] = [*self.entities.values(), *self.enumerations()]
        return list(filter(matches, elements)) if words else elements

    def index(self, elements: Iterable[Entity | Enumeration]) -> Iterator[Piece]:
        for each in elements:
            entry = {"name": each.name} | ({"label": each.label_in()[:200]} if each.label else {})
            yield "entities" if isinstance(each, Entity) else "enumerations", entry

    def details(self, elements: list[Entity | Enumeration]) -> Iterator[Piece]:
        """With the enumerations that the entities use."""
        entities = [each for each in elements if isinstance(each, Entity)]
        for entity in entities:
            attributes = [self._attribute(entity, each) for each in self._attributes(entity)]
            yield from _pieces("entities", self._heading(entity), attributes=attributes, **self._extras(entity))
        wanted = [*(each for each in elements if isinstance(each, Enumeration)), *self._used_by(entities)]
        for enumeration in {each.name: each for each in wanted}.values():
            keys = ("name", "label", "replaces") if self._sees_all else ("name", "label")
            values = [_only(each.as_json(), keys) for each in enumeration.values]
            yield from _pieces("enumerations", _only(enumeration.as_json(), keys), values=values)

    def _is_shown(self, entity: Entity) -> bool:
        return self._sees_all or self._access.may("view", entity) or self._access.may("add", entity)

    def _attributes(self, entity: Entity) -> list[Attribute]:
        fields = self._access.state.classes[entity.name].fields
        return [each for each in entity.all_attributes if self._sees_all or self._access.may_see(fields[each.name])]

    def _used_by(self, entities: Iterable[Entity]) -> list[Enumeration]:
        used = {attribute.enumeration for entity in entities for attribute in self._attributes(entity)}
        return [each for each in self._scope.document.enumerations if each.name in used]

    def _heading(self, entity: Entity) -> Json:
        listed_apart = {"attributes", "rules", "automations"}
        keys = entity.model_dump(mode="json", exclude_defaults=True, exclude={"uid", *listed_apart})
        may = [action for action in ACTIONS if self._access.may(action, entity)]
        return (keys if self._sees_all else _only(keys, _OPEN_ENTITY_KEYS)) | {"you_may": may}

    def _attribute(self, entity: Entity, attribute: Attribute) -> Json:
        keys = {key: value for key, value in attribute.as_json().items() if key != "uid"}
        if not self._sees_all:
            keys = _only(keys, _OPEN_ATTRIBUTE_KEYS)
            if attribute.to and (is_host(attribute.to) or attribute.to in self.entities):
                keys["to"] = attribute.to
            if attribute.default_formula:
                keys["has_default"] = True
        field = self._access.state.classes[entity.name].fields[attribute.name]
        return keys if self._access.may_edit(field) else keys | {"read_only": True}

    def _extras(self, entity: Entity) -> dict[str, list[Json]]:
        lists = [
            {"name": name, "of": member.owner.name, "by": member.attribute.name}
            for name, member in self._scope.members(entity).items()
            if member.is_reverse and self._may_follow(member.owner, member.attribute)
        ]
        if not self._sees_all:
            return {"lists": lists}
        return {
            "lists": lists,
            "rules": [each.as_json() for each in entity.rules],
            "automations": [each.as_json() for each in entity.automations],
            "reports": [each.as_json() for each in self._scope.document.reports if each.of == entity.name],
        }

    def _may_follow(self, owner: Entity, link: Attribute) -> bool:
        field = self._access.state.classes[owner.name].fields[link.name]
        return self._sees_all or (self._access.may("view", owner) and self._access.may_see(field))


def _only(keys: Json, wanted: tuple[str, ...]) -> Json:
    return {key: value for key, value in keys.items() if key in wanted}


def _fitted(item: Json) -> Json:
    return item if fits(item, _ROOM) else shortened(item, _ROOM)


def _pieces(kind: str, heading: Json, **members: list[Json]) -> Iterator[Piece]:
    """One piece, unless the element is so large that it must go on under its name."""
    pairs = ((key, _fitted(item)) for key, items in members.items() for item in items)
    piece: dict[str, Any] = dict(_fitted(heading))
    for batch in in_batches(pairs, 2 * _ROOM):
        for key, item in batch:
            piece.setdefault(key, []).append(item)
        yield kind, piece
        piece = {"name": heading["name"], "continued": True}
