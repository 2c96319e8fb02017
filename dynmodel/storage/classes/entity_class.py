"""An entity's Django class, together with what the document says of each of its fields."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from django.db import models
from django.db.models import F, QuerySet

from dynmodel.compiled import CompiledQuery
from dynmodel.schema.clock import in_active_zone
from dynmodel.schema.document import Attribute, Entity, Rule
from dynmodel.schema.formulas.checking import Formula, check_condition, check_formula
from dynmodel.schema.formulas.tree import members_read
from dynmodel.schema.record_naming import RecordNaming, record_naming
from dynmodel.schema.scope import KEY_UID
from dynmodel.schema.values import ValueRules
from dynmodel.storage.classes.numbers import next_value
from dynmodel.storage.formulas import NOTHING_GIVEN, Givens, Program, current_viewer
from dynmodel.storage.formulas.expressions import evaluate_together
from dynmodel.storage.formulas.numbering import numbered_formula
from dynmodel.storage.layout import Layout


@dataclass(frozen=True, eq=False, repr=False)
class AttributeField:
    rules: ValueRules
    field: Any
    entity: Entity
    layout: Layout

    def __repr__(self) -> str:
        # The admin puts each column into an error that it then catches, and `layout` holds the whole model.
        return f"<AttributeField {self.entity.name}.{self.attribute.name}>"

    @cached_property
    def attribute(self) -> Attribute:
        return self.rules.attribute

    @property
    def name(self) -> str:
        """The Python name. It is the attribute's own unless Django has a use for that."""
        return str(self.field.name)

    @cached_property
    def is_many(self) -> bool:
        return self.attribute.type == "many"

    @cached_property
    def is_column(self) -> bool:
        return not self.is_many and self.attribute.formula is None

    def is_empty_in(self, record: Any) -> bool:
        """Django starts a required text off as "", and gives a missing file as an object."""
        return getattr(record, self.field.attname) in (None, "")

    @cached_property
    def formula(self) -> Formula:
        """Its `formula`, its `on_save` or its `default_formula`."""
        key = next(key for key in ("formula", "on_save", "default_formula") if getattr(self.attribute, key))
        return self.layout.checked(check_formula, self.entity, getattr(self.attribute, key), self.attribute, key=key)

    @cached_property
    def uids_read(self) -> frozenset[str]:
        """Of the stored attributes that its formula reads, in any record."""
        return frozenset(member.attribute.uid for member in members_read(self.formula.tree))

    @cached_property
    def program(self) -> Program:
        return Program(self.formula.tree, self.layout)


@dataclass(frozen=True, eq=False, repr=False)
class EntityClass:
    entity: Entity
    model: type[Any]
    #: By attribute name, in the document's order.
    fields: dict[str, AttributeField]
    layout: Layout

    def __repr__(self) -> str:
        return f"<EntityClass {self.entity.name}>"

    @cached_property
    def display(self) -> AttributeField | None:
        attribute = self.entity.display_attribute
        return self.fields[attribute.name] if attribute else None

    @cached_property
    def naming(self) -> RecordNaming:
        return record_naming(self.entity)

    @cached_property
    def name_fields(self) -> list[AttributeField]:
        """What screens and messages call a record by. Text is matched with `display`."""
        return [self.fields[each.name] for each in self.naming.attributes]

    @cached_property
    def formulas(self) -> list[AttributeField]:
        return [each for each in self.fields.values() if each.attribute.formula]

    @cached_property
    def rule_programs(self) -> list[tuple[Rule, Program]]:
        return [(rule, self.condition(rule.check, "rules")) for rule in self.entity.rules]

    def condition(self, text: str, key: str) -> Program:
        """A condition that the entity has under `key`."""
        if (text, key) not in self._conditions:
            tree = self.layout.checked(check_condition, self.entity, text, key=key).tree
            self._conditions[text, key] = Program(tree, self.layout)
        return self._conditions[text, key]

    @cached_property
    def _conditions(self) -> dict[tuple[str, str], Program]:
        return {}

    @cached_property
    def compiled_queries(self) -> dict[tuple[str, ...], CompiledQuery]:
        """For `dynmodel.records`. Kept here, they go when the version does."""
        return {}

    def records(self, computing: Iterable[AttributeField | None] = ()) -> QuerySet[Any]:
        """All records. Of `computing` and the attributes that name one, the formulas come with the same query."""
        wanted = (each for each in (self.display, *self.name_fields, *computing) if each and each.attribute.formula)
        records: QuerySet[Any] = self.model.objects.annotate(**{each.field.cache_key: F(each.name) for each in wanted})
        return records

    def computed_default(
        self,
        field: AttributeField,
        record: Any,
        program: Program | None = None,
        givens: Givens = NOTHING_GIVEN,
        *,
        numbers: bool = False,
    ) -> Any:
        """The result of the attribute's `default_formula`, or of `program`, for a record that is not stored.

        One with `next_number` uses a number up, so it gives None unless `numbers` is set, in a write's transaction.
        """
        row = {
            other.attribute.uid: (
                other.field,
                None if other.is_empty_in(record) else getattr(record, other.field.attname),
            )
            for other in self._columns
        } | {KEY_UID: (self.model._meta.pk, record.pk)}
        program, shape = program or field.program, self.layout.shape(field.attribute)

        def parse(value: Any) -> Any:
            return field.rules.parse(shape.dump(value) if shape.type == "enum" else value)

        if (numbered := numbered_formula(program)) is None:
            return parse(program.evaluate(row, givens))
        if not numbers:
            return None
        same = (self.fields[name] for name in numbered.counter_attributes if name in self.fields)
        alike = self.model.objects.filter(**{other.field.attname: row[other.attribute.uid][1] for other in same})
        inputs = evaluate_together(numbered.inputs, row, givens)
        return next_value(numbered, inputs, field.field, field.attribute.uid, alike, parse)

    def apply_default_formulas(
        self,
        record: Any,
        given: Collection[str] = (),
        givens: Givens = NOTHING_GIVEN,
        *,
        lock: Callable[[Any, AttributeField], None] | None = None,
        known: dict[Any, Any] | None = None,
    ) -> list[AttributeField]:
        """Gives each empty attribute its computed default, unless its name is in `given`. Returns those.

        `lock` is called with the record and each of them, before its formula reads anything. `known` keeps results for
        further records of the same write, for a caller who changes nothing in between that the formulas read.
        """
        waiting = [
            each
            for name, each in self.fields.items()
            if each.attribute.default_formula and name not in given and each.is_empty_in(record)
        ]
        done = list(waiting)
        while waiting:
            # One that reads another goes after it.
            pending = {each.attribute.uid for each in waiting}
            each = min(waiting, key=lambda it: not pending.isdisjoint(it.uids_read))
            if lock:
                lock(record, each)
            results = {} if known is None or numbered_formula(each.program) else known
            if (inputs := (each, *self._inputs_of(each, record))) not in results:
                results[inputs] = self.computed_default(each, record, givens=givens, numbers=True)
            setattr(record, each.field.attname, results[inputs])
            waiting.remove(each)
        return done

    def _inputs_of(self, field: AttributeField, record: Any) -> list[str]:
        """Those of the record's own values that the formula reads, spelt so that they can be compared."""
        names = [each.field.attname for each in self._columns if each.attribute.uid in field.uids_read]
        return [repr(getattr(record, name)) for name in (*names, "pk")]

    @cached_property
    def _columns(self) -> list[AttributeField]:
        return [each for each in self.fields.values() if each.is_column]


class Record(models.Model):
    """Base of every entity's class."""

    _entity_class: ClassVar[EntityClass]

    class Meta:
        abstract = True

    def __str__(self) -> str:
        if viewer := current_viewer.get():
            return viewer.name_of(self)
        if display := self._entity_class.display:
            value = getattr(self, display.name)
            if value is not None:
                return str(dict(display.field.flatchoices).get(value, in_active_zone(value)))
        return f"{self._meta.verbose_name} {self.pk}"

    def save(self, **options: Any) -> None:
        if self._state.adding:
            self._entity_class.apply_default_formulas(self)
        super().save(**options)
        self._forget_results()

    def refresh_from_db(self, *args: Any, **options: Any) -> None:
        super().refresh_from_db(*args, **options)
        self._forget_results()

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        super().clean_fields({*(exclude or ()), *(each.name for each in self._entity_class.formulas)})

    def _forget_results(self) -> None:
        for each in self._entity_class.formulas:
            vars(self).pop(each.field.cache_key, None)
