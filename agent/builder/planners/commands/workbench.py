"""The document as the commands so far have left it, and how to find what a phrase names in it."""

from agent.builder.planners.commands.naming import find, match
from agent.builder.planners.commands.syntax import Path, Phrase
from agent.builder.planners.interface import PlannerError, Rows
from dynmodel.schema import Attribute, Document, Entity, Enumeration, Operation
from dynmodel.schema import operations as ops
from dynmodel.schema.document import named


class Workbench:
    def __init__(self, document: Document, rows: Rows) -> None:
        self.document = document
        self.rows = rows
        self.operations: list[Operation] = []
        self.answers: list[str] = []

    def _apply(self, operation: Operation) -> None:
        if len(self.operations) >= ops.MAX_OPERATIONS:
            raise PlannerError(f"One message may make {ops.MAX_OPERATIONS} changes at most. Send it in parts.")
        self.document = operation.apply(self.document)
        self.operations.append(operation)

    def _entity(self, phrase: Phrase) -> Entity:
        return find(self.document.entities, phrase, "entity")

    def _owner(self, phrase: Phrase) -> Entity | Enumeration:
        """An entity or an enumeration. The phrase may say which, as in `rename entity Order to Sale`."""
        entities, enumerations = self.document.entities, self.document.enumerations
        if owner := match(entities, phrase) or match(enumerations, phrase):
            return owner
        kind, _, rest = phrase.text.partition(" ")
        if rest and kind.lower() == "enumeration":
            return find(enumerations, Phrase(rest), "enumeration")
        return self._entity(Phrase(rest) if rest and kind.lower() == "entity" else phrase)

    def _member(self, path: Path) -> tuple[Entity, Attribute]:
        assert path.member is not None
        entity = self._entity(path.owner)
        return entity, find(entity.attributes, path.member, f"attribute of {entity.name}")

    def _container(self, path: Path) -> Entity | Enumeration:
        """What things are added to and removed from. `Order.status` stands for that attribute's values."""
        if path.member is None:
            return self._owner(path.owner)
        entity, attribute = self._member(path)
        if enumeration := named(self.document.enumerations, attribute.enumeration):
            return enumeration
        raise PlannerError(f"{entity.name}.{attribute.name} is of type {attribute.type}, so it has no list of values.")
