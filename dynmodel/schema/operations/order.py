from typing import Any, Literal

from dynmodel.schema.document import Document, Text
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.operations.base import BaseOperation, OperationError, find, with_entity, with_enumeration


class Reorder(BaseOperation):
    """Put `names` first, in that order. `owner` is the entity of attributes or rules, or the enumeration of values."""

    action: Literal["reorder"] = "reorder"
    parts: Literal["entities", "enumerations", "attributes", "rules", "values"]
    owner: Text | None = None
    names: tuple[Text, ...]

    def apply(self, document: Document) -> Document:
        if self.parts in ("entities", "enumerations"):
            return document.replace(**self._sorted(document))
        if self.parts == "values":
            enumeration = find(document.enumerations, self.owner or "", "enumeration")
            return with_enumeration(document, enumeration, **self._sorted(enumeration))
        entity = find(document.entities, self.owner or "", "entity")
        return with_entity(document, entity, **self._sorted(entity))

    def describe(self) -> str:
        return f"Order the {self.parts}{f' of {self.owner}' * bool(self.owner)}: {', '.join(self.names)} first"

    def _sorted(self, holder: Any) -> dict[str, Any]:
        parts = getattr(holder, self.parts)
        known = dict.fromkeys(part.name for part in parts)
        for name in self.names:
            if name not in known:
                raise OperationError(f"None of the {self.parts} is named {quote(name)}.{suggest(name, known)}")
        ranks = {name: rank for rank, name in enumerate(dict.fromkeys(self.names))}
        return {self.parts: sorted(parts, key=lambda part: ranks.get(part.name, len(ranks)))}
