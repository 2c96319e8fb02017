"""An entity's Django class, together with what the document says of each of its fields."""

import logging
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from django.db import models
from django.db.models import F, QuerySet

from dynmodel.schema.document import Attribute, Entity, Rule
from dynmodel.schema.formulas.checking import Formula, check_condition, check_formula
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import NULL, Constant, members_read
from dynmodel.schema.values import ValueRules
from dynmodel.storage.formulas import Program
from dynmodel.storage.layout import Layout

logger = logging.getLogger(__name__)

#: Says whether whoever is being answered may see a record's display value. Unset, anyone may.
may_see_names: ContextVar[Callable[["EntityClass"], bool] | None] = ContextVar("may_see_names", default=None)


def _checked(check: Callable[..., Formula], layout: Layout, entity: Entity, *arguments: Any) -> Formula:
    try:
        return check(layout.scope, entity, *arguments)
    except FormulaError as error:
        # It was valid when it was published, so a host model has changed under it.
        logger.error("A formula of %s gives nothing until it is corrected. %s", entity.name, error)
        return Formula(Constant(NULL, None), frozenset())


@dataclass(frozen=True, eq=False)
class AttributeField:
    rules: ValueRules
    field: Any
    entity: Entity
    layout: Layout

    @property
    def attribute(self) -> Attribute:
        return self.rules.attribute

    @property
    def name(self) -> str:
        """The Python name. It is the attribute's own unless Django has a use for that."""
        return str(self.field.name)

    @property
    def is_many(self) -> bool:
        return self.attribute.type == "many"

    @property
    def is_column(self) -> bool:
        return not self.is_many and self.attribute.formula is None

    def is_empty_in(self, record: Any) -> bool:
        """Django starts a required text off as "", and gives a missing file as an object."""
        return getattr(record, self.field.attname) in (None, "")

    @cached_property
    def formula(self) -> Formula:
        """Its `formula` or its `default_formula`."""
        text = self.attribute.formula or self.attribute.default_formula
        return _checked(check_formula, self.layout, self.entity, text, self.attribute)

    @cached_property
    def program(self) -> Program:
        return Program(self.formula.tree, self.layout)


@dataclass(frozen=True, eq=False)
class EntityClass:
    entity: Entity
    model: type[Any]
    #: By attribute name, in the document's order.
    fields: dict[str, AttributeField]
    layout: Layout

    @cached_property
    def display(self) -> AttributeField | None:
        attribute = self.entity.display_attribute
        return self.fields[attribute.name] if attribute else None

    @cached_property
    def formulas(self) -> list[AttributeField]:
        return [each for each in self.fields.values() if each.attribute.formula]

    @cached_property
    def rule_programs(self) -> list[tuple[Rule, Program]]:
        checks = ((rule, _checked(check_condition, self.layout, self.entity, rule.check)) for rule in self.entity.rules)
        return [(rule, Program(check.tree, self.layout)) for rule, check in checks]

    def records(self, computing: Iterable[AttributeField | None] = ()) -> QuerySet[Any]:
        """All records. Of `computing` and the display attribute, the formulas come with the same query."""
        wanted = (each for each in (self.display, *computing) if each and each.attribute.formula)
        records: QuerySet[Any] = self.model.objects.annotate(**{each.field.cache_key: F(each.name) for each in wanted})
        return records

    def computed_default(self, each: AttributeField, record: Any, program: Program | None = None) -> Any:
        """The result of the attribute's `default_formula`, or of `program`, for a record that is not stored."""
        row = {
            other.attribute.uid: (
                other.field,
                None if other.is_empty_in(record) else getattr(record, other.field.attname),
            )
            for other in self._columns
        }
        value = (program or each.program).evaluate(row)
        shape = self.layout.shape(each.attribute)
        return each.rules.parse(shape.dump(value) if shape.type == "enum" else value)

    def apply_default_formulas(self, record: Any, given: Collection[str] = ()) -> list[AttributeField]:
        """Gives each empty attribute its computed default, unless its name is in `given`. Returns those."""
        waiting = [
            each
            for name, each in self.fields.items()
            if each.attribute.default_formula and name not in given and each.is_empty_in(record)
        ]
        done = list(waiting)
        while waiting:
            # One that reads another goes after it.
            pending = {each.attribute.uid for each in waiting}
            each = min(
                waiting, key=lambda it: any(read.attribute.uid in pending for read in members_read(it.formula.tree))
            )
            setattr(record, each.field.attname, self.computed_default(each, record))
            waiting.remove(each)
        return done

    @cached_property
    def _columns(self) -> list[AttributeField]:
        return [each for each in self.fields.values() if each.is_column]


class Record(models.Model):
    """Base of every entity's class."""

    _entity_class: ClassVar[EntityClass]

    class Meta:
        abstract = True

    def __str__(self) -> str:
        entity_class, may_see = self._entity_class, may_see_names.get()
        if (display := entity_class.display) and (may_see is None or may_see(entity_class)):
            value = getattr(self, display.name)
            if value is not None:
                return str(dict(display.field.flatchoices).get(value, value))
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
