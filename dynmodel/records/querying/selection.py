"""`fields` and `expand`: which attributes an answer has, and which links are records in place of ids."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from dynmodel.records.access import Access
from dynmodel.records.filterset import refusal
from dynmodel.records.querying.parameters import text_list
from dynmodel.records.reading import RecordReader
from dynmodel.schema.names import quote, suggest
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

MAX_EXPAND_DEPTH = 5
MAX_EXPANDED_LINKS = 20
#: In one answer. A record counts each time that it appears.
MAX_EXPANDED_RECORDS = 10_000

Json = dict[str, Any]


@dataclass
class Selection:
    """Of the records of one entity, at one place in the answer."""

    entity_class: EntityClass
    access: Access
    #: None for all that the user may see.
    names: set[str] | None = None
    links: dict[str, "Selection"] = field(default_factory=dict)

    @classmethod
    def of(cls, entity_class: EntityClass, access: Access, *, expand: Any = None, fields: Any = None) -> "Selection":
        """Each of the two is paths with commas between them, or a list of paths."""
        root = cls(entity_class, access)
        for path in _paths("expand", expand):
            root._follow("expand", path)
        for *links, name in _paths("fields", fields):
            root._follow("fields", links)._keep(name)
            for at, link in enumerate(links):
                root._follow("fields", links[:at])._keep(link)
        if root._link_count() > MAX_EXPANDED_LINKS:
            raise refusal("expand", f"One request may expand {MAX_EXPANDED_LINKS} links at most.")
        return root

    def reader(self) -> RecordReader:
        """Reads no more than the answer needs."""
        return RecordReader(self.entity_class, self.access, None if self.names is None else {*self.names, *self.links})

    def cut(self, record: Json) -> Json:
        """A copy of a whole record, with the attributes that `reader` would have read."""
        return {name: record[name] for name in ("id", *self.reader().fields)}

    def expanded(self, records: list[Json]) -> list[Json]:
        """Changes them in place, with one query for each link and each `many`. A hidden record stays an id."""
        self._expand(records, MAX_EXPANDED_RECORDS)
        return records

    def _expand(self, records: list[Json], room: int) -> int:
        for name, target in self.links.items():
            is_many = self.entity_class.fields[name].is_many
            keys = [
                key for record in records for key in (record[name] if is_many else [record[name]]) if key is not None
            ]
            if (room := room - len(keys)) < 0:
                raise refusal(
                    "expand",
                    f"One answer may hold {MAX_EXPANDED_RECORDS:,} expanded records at most. "
                    "Ask for a smaller page, or expand less.",
                )
            reader, rows = target.reader(), self.access.rows(target.entity_class).filter(pk__in=set(keys))
            found = {each["id"]: each for each in reader.dump(list(reader.rows(rows)))}
            placed: list[Json] = []
            for record in records:
                values = record[name] if is_many else [record[name]]
                values = [dict(found[key]) if key in found else key for key in values]
                placed += [each for each in values if isinstance(each, dict)]
                record[name] = values if is_many else values[0]
            room = target._expand(placed, room)
        return room

    def _follow(self, parameter: str, path: Sequence[str]) -> "Selection":
        if not path:
            return self
        name = path[0]
        if name not in self.links:
            attribute = self._field(parameter, name).attribute
            if (target := self.access.state.classes.get(str(attribute.to))) is None:
                cause = f"links to {attribute.to}, which is no entity" if attribute.to else "is no link"
                raise refusal(parameter, f"{self.entity_class.entity.name}.{name} {cause}, so it cannot be expanded.")
            self.access.require("view", target.entity)
            self.links[name] = Selection(target, self.access)
        return self.links[name]._follow(parameter, path[1:])

    def _keep(self, name: str) -> None:
        if name != "id":
            self._field("fields", name)
        self.names = {*(self.names or ()), name}

    def _field(self, parameter: str, name: str) -> AttributeField:
        if (found := self.entity_class.fields.get(name)) is None:
            visible = self.access.visible(self.entity_class)
            choices = [each for each in visible if parameter == "fields" or visible[each].attribute.to]
            kind = "attribute" if parameter == "fields" else "link"
            problem = f"{self.entity_class.entity.name} has no {kind} named {quote(name)}.{suggest(name, choices)}"
            raise refusal(parameter, problem)
        self.access.require_visible(found)
        return found

    def _link_count(self) -> int:
        return sum(1 + each._link_count() for each in self.links.values())


def _paths(parameter: str, given: Any) -> list[list[str]]:
    terms = dict.fromkeys(term.strip() for text in text_list(parameter, given) for term in text.split(","))
    paths = [term.split(".") for term in terms if term]
    if any(len(path) - (parameter == "fields") > MAX_EXPAND_DEPTH for path in paths):
        raise refusal(parameter, f"A path may follow {MAX_EXPAND_DEPTH} links at most.")
    return paths
