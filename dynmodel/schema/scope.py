"""What the names in a formula stand for: attributes, and the lists of records that point at an entity."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import inflection

from dynmodel.schema.document import Attribute, Document, Entity, Enumeration
from dynmodel.schema.hosts import host_entity, is_host, key_type
from dynmodel.schema.names import snake_case

#: Stands for a record's own key. No element's uid can equal it.
KEY_UID = "#"


@dataclass(frozen=True)
class Member:
    """An attribute of `owner`, or that attribute seen from the entity that it links to."""

    owner: Entity = field(compare=False, repr=False)
    attribute: Attribute = field(compare=False, repr=False)
    is_reverse: bool = False
    #: Stands in for the first two in comparisons, which would be slow.
    identity: tuple[str, str] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "identity", (self.owner.name, self.attribute.name))

    @property
    def is_list(self) -> bool:
        return self.is_reverse or self.attribute.type == "many"

    @property
    def leads_to(self) -> str | None:
        return self.owner.name if self.is_reverse else self.attribute.to


def key_of(entity: Entity) -> Member:
    return Member(entity, Attribute(name="id", uid=KEY_UID, type=key_type(entity.name)))


@dataclass(frozen=True)
class Aliases:
    """Other names for a document's elements. Each maps to the name in the document, and wins over it."""

    entities: dict[str, str] = field(default_factory=dict)
    enumerations: dict[str, str] = field(default_factory=dict)
    #: These two are keyed by the name that the entity or enumeration has in the document, and the alias.
    members: dict[tuple[str, str], str] = field(default_factory=dict)
    values: dict[tuple[str, str], str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.entities or self.enumerations or self.members or self.values)


@lru_cache(maxsize=4096)
def _plural(entity: str) -> str:
    return inflection.pluralize(snake_case(entity))


def reverse_name(entity: Entity, attribute: Attribute) -> str:
    """What the linked entity calls the records that point at it: `orders` for Order, unless `reverse` is given."""
    return attribute.reverse or _plural(entity.name)


class Scope:
    def __init__(self, document: Document, aliases: Aliases | None = None) -> None:
        self.document = document
        self.aliases = aliases or Aliases()
        self._entities = {entity.name: entity for entity in document.entities}
        self._enumerations = {each.name: each for each in document.enumerations}
        self._members: dict[str, dict[str, Member]] = {}

    def entity(self, name: str) -> Entity | None:
        return host_entity(name) if is_host(name) else self._entities.get(name)

    def enumeration(self, name: str) -> Enumeration | None:
        return self._enumerations.get(name)

    def members(self, entity: Entity) -> dict[str, Member]:
        """A default reverse name counts only if nothing else wants it."""
        if entity.name not in self._members:
            wanted = defaultdict(list)
            for member in self.incoming.get(entity.name, ()):
                wanted[reverse_name(member.owner, member.attribute)].append(member)
            found = {name: members[0] for name, members in wanted.items() if len(members) == 1}
            found |= {
                str(each.attribute.reverse): each
                for members in wanted.values()
                for each in members
                if each.attribute.reverse
            }
            found |= {attribute.name: Member(entity, attribute) for attribute in entity.all_attributes}
            self._members[entity.name] = {**found, "id": key_of(entity)}
        return self._members[entity.name]

    @cached_property
    def incoming(self) -> dict[str, list[Member]]:
        """By target: the attributes that link to it."""
        links = defaultdict(list)
        for entity, attribute in self.document.attributes():
            if attribute.to:
                links[attribute.to].append(Member(entity, attribute, is_reverse=True))
        return dict(links)
