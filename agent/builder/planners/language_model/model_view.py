"""What the language model sees of the document: all of it if it is small, and else an index to look things up in."""

import re
from collections.abc import Iterable
from typing import Any

import inflection

from dynmodel.schema import Document, Entity, Enumeration, write_yaml
from dynmodel.schema.document import Part, Text
from dynmodel.schema.names import loose_key, words_of
from dynmodel.schema.reports import Report

#: In characters, of which about four make a token.
MAX_WHOLE = 40_000
MAX_INDEX = 30_000
MAX_MATCHES = 60
MAX_SHOWN_MATCHES = 5

_UIDS: dict[str, Any] = {
    "entities": {"__all__": {"uid": True, "attributes": {"__all__": {"uid"}}}},
    "enumerations": {"__all__": {"uid": True, "values": {"__all__": {"uid"}}}},
}


class LookUp(Part):
    """Read `topics` before you reply, or more of a model that is shown in part. It changes nothing."""

    topics: tuple[Text, ...] = ()
    names: tuple[Text, ...] = ()
    search: tuple[Text, ...] = ()


def _yaml(entities: Iterable[Entity], enumerations: Iterable[Enumeration], reports: Iterable[Report]) -> str:
    document = Document.model_construct(
        entities=tuple(entities), enumerations=tuple(enumerations), reports=tuple(reports)
    )
    return write_yaml(Document.model_validate(document.model_dump(exclude=_UIDS))).removeprefix("format: 1\n")


class ModelView:
    def __init__(self, document: Document, request: str) -> None:
        self._document = document
        self._whole = _yaml(document.entities, document.enumerations, document.reports)
        self.is_partial = len(self._whole) > MAX_WHOLE
        self._elements: list[Entity | Enumeration] = [*document.entities, *document.enumerations]
        #: By uid, in the order in which they were asked for.
        self._shown: dict[str, Entity | Enumeration] = {}
        self._room = MAX_WHOLE // 2
        self._notes: list[str] = []
        if self.is_partial:
            # With those that the request names, the usual request still needs only one call.
            self._show(self._named_in(request))

    @property
    def entities(self) -> list[Entity]:
        """Those that are shown in full."""
        return [each for each in self._document.entities if not self.is_partial or each.uid in self._shown]

    def look_up(self, wanted: LookUp) -> None:
        self._room = MAX_WHOLE
        known = {loose_key(each.name): each for each in self._elements}
        found = [each for name in wanted.names for each in self._elements if each.name == name]
        for name in wanted.names[:MAX_MATCHES]:
            if loose_key(name) not in known:
                self._notes.append(f"Nothing is named {name[:100]}.")
            elif all(each.name != name for each in found):
                found.append(known[loose_key(name)])
        if left_out := self._show(found):
            self._notes.append(f"There was no room for {', '.join(left_out)}. Ask again if you need them.")
        for text in wanted.search[:10]:
            matches = self._search(text)
            # A few matches are shown at once, which saves a call.
            owners = {match.partition(".")[0] for match in matches}
            self._show(each for each in self._elements if each.name in owners and len(owners) <= MAX_SHOWN_MATCHES)
            more = f", and {len(matches) - MAX_MATCHES} more" if len(matches) > MAX_MATCHES else ""
            self._notes.append(f"Search for {text[:100]}: {', '.join(matches[:MAX_MATCHES]) or 'nothing'}{more}.")

    def sections(self) -> dict[str, str]:
        heading = "# This is what your operations apply to, whatever earlier messages say.\n"
        if not self.is_partial:
            return {"current_model": heading + self._whole}
        enumerations = [each for each in self._document.enumerations if each.uid in self._shown]
        shown = {each.name for each in self.entities}
        part = _yaml(self.entities, enumerations, (each for each in self._document.reports if each.of in shown))
        index = (
            "The model is too large to show whole. Use look_up before you change or describe something that is not "
            "shown below, or add something that may exist already. Its `names` shows entities and enumerations in "
            "full, and each word in `search` lists the elements with that word in a name, label or description.\n"
            f"Entities: {_listed(self._document.entities)}\nEnumerations: {_listed(self._document.enumerations)}"
        )
        if reports := ", ".join(f"{each.name} of {each.of}" for each in self._document.reports):
            index += f"\nReports, each shown with its entity: {reports}"
        return {
            "model_index": index,
            "current_model": f"{heading}# It is only a part.\n{self._links()}{part}",
            "look_up_results": "\n".join(self._notes),
        }

    def _show(self, elements: Iterable[Entity | Enumeration]) -> list[str]:
        """Returns the names of those that there was no room for."""
        left_out = []
        for element in elements:
            if self._room <= 0 and element.uid not in self._shown:
                left_out.append(element.name)
                continue
            used = {each.enumeration for each in element.attributes} if isinstance(element, Entity) else set()
            for each in (element, *(each for each in self._document.enumerations if each.name in used)):
                if each.uid not in self._shown:
                    self._shown[each.uid] = each
                    self._room -= len(str(each.as_json()))
        return left_out

    def _links(self) -> str:
        """What depends on the shown entities, which a removal would have to deal with."""
        names = {each.name for each in self.entities}
        links = [
            f"{entity.name}.{attribute.name} to {attribute.to}"
            for entity, attribute in self._document.attributes()
            if attribute.to in names and entity.name not in names
        ]
        more = " and more" * (len(links) > MAX_MATCHES)
        return f"# Links from entities not shown: {', '.join(links[:MAX_MATCHES])}{more}\n" if links else ""

    def _named_in(self, request: str) -> list[Entity | Enumeration]:
        words = [word.lower() for word in words_of(request)]
        phrases = {"".join(words[at : at + size]) for size in range(1, 6) for at in range(len(words))}

        def is_named(element: Entity | Enumeration) -> bool:
            keys = {"".join(words_of(text)).lower() for text in (element.name, *_texts(element.label))}
            return not phrases.isdisjoint(keys | set(map(inflection.pluralize, keys)))

        return list(filter(is_named, self._elements))

    def _search(self, text: str) -> list[str]:
        wanted = [loose_key(word) for word in re.split(r"[\s,]+", text) if loose_key(word)]
        matches = []
        for element in self._elements:
            members = element.attributes if isinstance(element, Entity) else element.values
            for each in (element, *members):
                texts = (each.name, *_texts(each.label), *_texts(getattr(each, "description", None)))
                if wanted and all(word in loose_key("|".join(texts)) for word in wanted):
                    matches.append(element.name if each is element else f"{element.name}.{each.name}")
        return matches


def _texts(label: str | dict[str, str] | None) -> list[str]:
    return list(label.values()) if isinstance(label, dict) else [label] if label else []


def _listed(elements: tuple[Entity, ...] | tuple[Enumeration, ...]) -> str:
    text = ", ".join(each.name for each in elements)
    if len(text) <= MAX_INDEX:
        return text or "none"
    return f"{text[:MAX_INDEX].rpartition(', ')[0]}, and more that only a search finds"
