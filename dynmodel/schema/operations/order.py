from typing import Any, Literal

from dynmodel.schema.document import Document, Text
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.operations.base import BaseOperation, OperationError, find, with_entity, with_enumeration


class Reorder(BaseOperation):
    """Put `names` first, in that order. `owner` is the entity or the enumeration that has the `parts`."""

    action: Literal["reorder"] = "reorder"
    parts: Literal["entities", "enumerations", "reports", "attributes", "rules", "automations", "values"]
    owner: Text | None = None
    names: tuple[Text, ...]

    def apply(self, document: Document) -> Document:
        if self.parts in ("entities", "enumerations", "reports"):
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
        addresses = {f"{part.name}#{part.uid}" for part in parts if self.parts not in ("rules", "automations")}
        for name in self.names:
            if name not in known and name not in addresses:
                plain = name.partition("#")[0]
                raise OperationError(f"None of the {self.parts} is named {quote(plain)}.{suggest(plain, known)}")
        ranks = {name: rank for rank, name in enumerate(dict.fromkeys(self.names))}

        def rank(part: Any) -> int:
            return ranks.get(f"{part.name}#{getattr(part, 'uid', '')}", ranks.get(part.name, len(ranks)))

        return {self.parts: sorted(parts, key=rank)}
