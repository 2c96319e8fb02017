"""Each automation of a document beside its live self, in today's names, so that a rename is no change."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dynmodel.review.constraints import formulas_change
from dynmodel.schema import Attribute, Entity, Finding, Severity
from dynmodel.schema.automations.parts import Automation, Step
from dynmodel.schema.document import named
from dynmodel.schema.formulas.checking import Formula, check_condition, check_formula
from dynmodel.schema.renames import as_renamed, old_names
from dynmodel.schema.scope import Scope
from dynmodel.schema.validation.automations import AS_TEXT
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.planning import Migration

#: The triggers for which a webhook carries whatever the write has changed.


@dataclass(frozen=True, eq=False)
class Revision:
    entity: Entity
    position: int
    #: None for a new one.
    live: Automation | None
    migration: Migration
    renaming: Scope

    @property
    def automation(self) -> Automation:
        return self.entity.automations[self.position]

    @property
    def title(self) -> str:
        return f"The automation {self.automation.name} of {self.entity.name}"

    @property
    def condition(self) -> Formula | None:
        return condition_of(self.migration.layout, self.entity, self.automation)

    @property
    def is_changed(self) -> bool:
        return self.live is None or _behaviour(self.live) != _behaviour(self.automation)

    def means_otherwise(self, formula: Formula | None) -> bool:
        """Whether it reads a formula attribute that this publish changes."""
        return formula is not None and formulas_change(formula.uses, self.migration, self.renaming)

    def finding(self, code: str, message: str, *key: str | int, **details: Any) -> Finding:
        details = {"severity": Severity.ADVICE, **details}
        return Finding.about([self.entity], code, message, "automations", self.position, *key, **details)


def revisions(migration: Migration) -> list[Revision]:
    live, document = migration.state, migration.layout.scope.document
    entities = [each for each in document.entities if each.automations]
    if not entities:
        return []
    found, renaming = [], Scope(document, old_names(live.document, document))
    for entity in entities:
        before = live.class_with(entity.uid)
        earlier = (
            {each.name: each for each in as_renamed(before.entity, entity, renaming).automations} if before else {}
        )
        names = {each.name for each in entity.automations}
        dropped = [each for name, each in earlier.items() if name not in names]
        for position, automation in enumerate(entity.automations):
            # An automation has no uid, so one that only has another name is known by what it does.
            alike = (each for each in dropped if _behaviour(each) == _behaviour(automation))
            if (was := earlier.get(automation.name) or next(alike, None)) in dropped:
                dropped.remove(was)
            found.append(Revision(entity, position, was, migration, renaming))
    return found


def condition_of(layout: Layout, entity: Entity, automation: Automation) -> Formula | None:
    return layout.checked(check_condition, entity, automation.when, key="automations") if automation.when else None


def target_of(layout: Layout, entity: Entity, step: Step) -> Entity:
    """The entity that a `set` or a `create` writes to."""
    return (layout.scope.entity(step.create) if step.create else None) or entity


def formulas_of(layout: Layout, entity: Entity, step: Step) -> Iterator[tuple[Attribute, Formula]]:
    """Each with the attribute that it gives a value to, or with AS_TEXT for an email."""
    attributes = target_of(layout, entity, step).all_attributes
    for place, text in step.formulas():
        attribute = (named(attributes, str(place[-1])) if step.assignments else None) or AS_TEXT
        yield attribute, layout.checked(check_formula, entity, text, attribute, key="automations")


def _behaviour(automation: Automation) -> Automation:
    return automation.model_copy(update={"name": "", "label": None})
