from typing import Literal

from dynmodel.schema.document import Document, Label, Rule, Text, Unique
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.operations.base import BaseOperation, OperationError, find, with_entity


class SetRule(BaseOperation):
    """Add a condition that each record must meet, or replace the rule of that name."""

    action: Literal["set_rule"] = "set_rule"
    entity: Text
    rule: Text
    check: Text
    message: Label | None = None

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        new = Rule(name=self.rule, check=self.check, message=self.message)
        rules = [new if rule.name == self.rule else rule for rule in entity.rules]
        return with_entity(document, entity, rules=rules if new in rules else [*rules, new])

    def describe(self) -> str:
        return f"Set the rule {self.rule} of {self.entity}: {self.check}"


class RemoveRule(BaseOperation):
    """Remove a rule."""

    action: Literal["remove_rule"] = "remove_rule"
    entity: Text
    rule: Text

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        if self.rule not in (names := [rule.name for rule in entity.rules]):
            raise OperationError(f"{entity.name} has no rule named {quote(self.rule)}.{suggest(self.rule, names)}")
        return with_entity(document, entity, rules=[rule for rule in entity.rules if rule.name != self.rule])

    def describe(self) -> str:
        return f"Remove the rule {self.rule} from {self.entity}"


class AddUnique(BaseOperation):
    """Let no two records share all these values, among those that meet `where`."""

    action: Literal["add_unique"] = "add_unique"
    entity: Text
    attributes: tuple[Text, ...]
    where: Text | None = None

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        new = Unique(attributes=self.attributes, where=self.where)
        return document if new in entity.unique else with_entity(document, entity, unique=(*entity.unique, new))

    def describe(self) -> str:
        return f"Make {self.entity} unique by {', '.join(self.attributes)}{f' where {self.where}' * bool(self.where)}"


class RemoveUnique(BaseOperation):
    """Remove every unique constraint on exactly these attributes."""

    action: Literal["remove_unique"] = "remove_unique"
    entity: Text
    attributes: tuple[Text, ...]

    def apply(self, document: Document) -> Document:
        entity = find(document.entities, self.entity, "entity")
        kept = [each for each in entity.unique if set(each.attributes) != set(self.attributes)]
        if len(kept) == len(entity.unique):
            known = "; ".join(", ".join(each.attributes) for each in entity.unique) or "none"
            raise OperationError(f"{entity.name} is not unique by {', '.join(self.attributes)}. It has: {known}.")
        return with_entity(document, entity, unique=kept)

    def describe(self) -> str:
        return f"Make {self.entity} no longer unique by {', '.join(self.attributes)}"
