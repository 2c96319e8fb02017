"""An entity's automations with their formulas compiled, and the queries that work those out for stored records."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dynmodel.records.automations.origins import records_read
from dynmodel.records.tables import batched
from dynmodel.schema.automations.parts import Automation, Step, Trigger
from dynmodel.schema.document import Attribute
from dynmodel.schema.formulas.checking import check_formula
from dynmodel.schema.formulas.tree import Given, as_unchanged, givens, members_read
from dynmodel.schema.validation.automations import AS_TEXT
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.formulas import Givens, Program
from dynmodel.storage.state import ModelState


@dataclass(frozen=True)
class CompiledStep:
    step: Step
    #: The entity that a `set` or a `create` writes to.
    target: EntityClass
    #: By attribute name, or for an email by `to`, `subject` and `body`.
    values: dict[str, Program]
    #: For an email: the other records that it reads, as their entity's uid and what gives their ids.
    records_read: list[tuple[str, Program]]

    @property
    def programs(self) -> list[Program]:
        return [*self.values.values(), *(program for _, program in self.records_read)]


class CompiledAutomation:
    def __init__(self, state: ModelState, entity_class: EntityClass, automation: Automation) -> None:
        self._state, self.entity_class, self.automation = state, entity_class, automation
        self.when = entity_class.condition(automation.when, "automations") if automation.when else None
        if self.when and automation.trigger not in ("create", "change"):
            # The condition is asked before anything is written.
            self.when = Program(as_unchanged(self.when.tree), entity_class.layout)
        #: Whether it fires only as its condition turns true.
        self.waits_for_turn = self.when is not None and not givens(self.when.tree, "old")

    @cached_property
    def steps(self) -> list[CompiledStep]:
        return list(map(self._compile, self.automation.do))

    @cached_property
    def olds(self) -> dict[Given, Program]:
        """What gives each `old()` in its formulas, if it is run before the write."""
        programs = [*filter(None, [self.when]), *(program for step in self.steps for program in step.programs)]
        nodes = (node for program in programs for node in givens(program.tree, "old"))
        return {node: Program(node.arguments[0], self.entity_class.layout) for node in nodes}

    @cached_property
    def lists_read(self) -> set[str]:
        """The uids of the references whose records its condition runs over."""
        return {each.attribute.uid for each in members_read(self.when.tree) if each.is_reverse} if self.when else set()

    def _compile(self, step: Step) -> CompiledStep:
        target = self._state.classes[step.create] if step.create else self.entity_class
        if step.kind != "email":
            values = {key: self._program(text, target.fields[key].attribute) for key, text in step.assignments.items()}
            return CompiledStep(step, target, values, [])
        texts = {"to": step.email, "subject": step.subject, "body": step.body}
        values = {key: self._program(text or "null", AS_TEXT) for key, text in texts.items()}
        read = dict.fromkeys(each for it in values.values() for each in records_read(it.tree, target.layout.scope))
        return CompiledStep(step, target, values, [(uid, Program(ids, target.layout)) for uid, ids in read])

    def _program(self, text: str, attribute: Attribute) -> Program:
        layout, entity = self.entity_class.layout, self.entity_class.entity
        return Program(layout.checked(check_formula, entity, text, attribute, key="automations").tree, layout)


class EntityAutomations:
    """It is false if no write to the entity can set an automation off, or be a step of its own automations."""

    def __init__(self, state: ModelState, entity_class: EntityClass) -> None:
        self._state, self._entity_class = state, entity_class
        self.all = [CompiledAutomation(state, entity_class, each) for each in entity_class.entity.automations]

    @classmethod
    def of(cls, state: ModelState, entity_class: EntityClass) -> "EntityAutomations":
        known = vars(entity_class)
        if "_automations" not in known:
            known["_automations"] = cls(state, entity_class)
        return known["_automations"]  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        return bool(self.all or self.parent_links)

    @property
    def follows_writes(self) -> bool:
        """Whether adding, changing or deleting a record can set an automation off."""
        return bool(self.on("create") or self.on("change") or self.on("delete") or self.parent_links)

    def on(self, trigger: Trigger) -> list[CompiledAutomation]:
        return [each for each in self.all if each.automation.trigger == trigger]

    def find(self, trigger: Trigger, name: str) -> CompiledAutomation | None:
        return next((each for each in self.on(trigger) if each.automation.name == name), None)

    @cached_property
    def parent_links(self) -> list[tuple[AttributeField, EntityClass]]:
        """The inline references to an entity that has a `change` automation whose condition reads these rows."""
        inline = (each for each in self._entity_class.fields.values() if each.attribute.inline)
        pairs = ((link, self._state.classes.get(str(link.attribute.to))) for link in inline)
        return [
            (link, parent)
            for link, parent in pairs
            if parent
            and any(link.attribute.uid in each.lists_read for each in self.of(self._state, parent).on("change"))
        ]


def evaluate(
    entity_class: EntityClass, records: Mapping[int, Givens], programs: Sequence[Program]
) -> dict[int, list[Any]]:
    """The results for those of the records that exist. They read all rows, whoever is acting."""
    alike, found = defaultdict[Givens, list[int]](list), dict[int, list[Any]]()
    for key, given in records.items():
        alike[given].append(key)
    for given, keys in alike.items():
        rows = entity_class.model.objects.values_list("pk", *(program.exact_value(given) for program in programs))
        for batch in batched(keys):
            found |= {key: results for key, *results in rows.filter(pk__in=batch)}
    return found


def holding(
    entity_class: EntityClass, records: Mapping[int, Givens], automations: Sequence[CompiledAutomation]
) -> dict[int, list[CompiledAutomation]]:
    """For each of the records that exists: those of the automations whose `when` holds, or that have none."""
    tested = [each for each in automations if each.when]
    results = evaluate(entity_class, records, [each.when for each in tested if each.when]) if automations else {}
    return {
        key: [each for each in automations if each.when is None or holds[tested.index(each)]]
        for key, holds in results.items()
    }


def with_old_values(
    entity_class: EntityClass, keys: Collection[int], given: Givens, automations: Iterable[CompiledAutomation]
) -> dict[int, Givens]:
    """What to give the automations' formulas, so that `old()` means the records as they are now."""
    olds = {node: program for each in automations for node, program in each.olds.items()}
    records = dict.fromkeys(keys, given)
    results = evaluate(entity_class, records, list(olds.values())) if olds else {}
    return records | {key: replace(given, values=dict(zip(olds, row, strict=True))) for key, row in results.items()}
