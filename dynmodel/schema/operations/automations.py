from typing import Literal

from dynmodel.schema.automations.parts import Automation
from dynmodel.schema.document import Document, Text
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.operations.base import BaseOperation, OperationError, find, with_entity


class SetAutomation(BaseOperation):
    """Add steps that follow a create, change, delete, button or schedule, or replace the automation of that name."""

    action: Literal["set_automation"] = "set_automation"
    entity: Text
    automation: Automation

    def apply(self, document: Document) -> Document:
        entity, new = find(document.entities, self.entity, "entity"), self.automation
        automations = [new if each.name == new.name else each for each in entity.automations]
        return with_entity(document, entity, automations=automations if new in automations else [*automations, new])

    def describe(self) -> str:
        return f"Set the automation {self.automation.name} of {self.entity}: {self.automation.describe()}"


class RemoveAutomation(BaseOperation):
    """Remove an automation."""

    action: Literal["remove_automation"] = "remove_automation"
    entity: Text
    automation: Text

    def apply(self, document: Document) -> Document:
        entity, name = find(document.entities, self.entity, "entity"), self.automation
        if name not in (names := [each.name for each in entity.automations]):
            raise OperationError(f"{entity.name} has no automation named {quote(name)}.{suggest(name, names)}")
        return with_entity(document, entity, automations=[each for each in entity.automations if each.name != name])

    def describe(self) -> str:
        return f"Remove the automation {self.automation} from {self.entity}"
