"""Formulas that a publish runs once, over the rows as they are before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dynmodel.schema.conversions import Shape
from dynmodel.schema.document import Attribute, Document, Entity, Enumeration, named
from dynmodel.schema.formulas.checking import Formula, check_formula
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import NULL, TEXT, Node, Type
from dynmodel.schema.hosts import key_type
from dynmodel.schema.renames import old_names
from dynmodel.schema.scope import Scope
from dynmodel.storage.formulas import Program
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.planning import Migration, fill_key
from dynmodel.storage.physical import stored_rows


@dataclass(frozen=True)
class Fill:
    table: str
    program: Program
    #: Of its results.
    shape: Shape

    def values(self, keys: Sequence[int]) -> dict[int, Any]:
        """For at least these ids, which are in order."""
        rows = stored_rows(self.table, ()).filter(id__range=(keys[0], keys[-1]))
        return dict(rows.values_list("id", self.program.exact_value()))


class Fills:
    def __init__(self, migration: Migration) -> None:
        self._migration = migration
        self._layout: Layout | None = None

    def of_dropped_formula(self, entity: Entity, attribute: Attribute) -> Fill:
        entity_class = self._migration.state.class_with(entity.uid)
        assert entity_class is not None
        old = next(each for each in entity_class.formulas if each.attribute.uid == attribute.uid)
        layout, program = self._migration.state.layout, old.program
        return Fill(entity_class.model._meta.db_table, program, layout.shape(old.attribute))

    def of_text(self, entity: Entity, attribute: Attribute, text: str) -> Fill:
        """Raises FormulaError."""
        layout = self._past()
        earlier = layout.entity_with(entity.uid)
        assert earlier is not None
        formula = check_formula(layout.scope, earlier, text, key=fill_key(attribute))
        self._require_one_meaning(formula, layout.scope)
        tree = formula.tree
        given, wanted = tree.type, Type.of(attribute)
        shape = _shape_of(tree, layout)
        if given.kind == wanted.kind == "record":
            fits = shape.target == self._migration.layout.shape(attribute).target
        else:
            loose = TEXT in (given, wanted) or given == NULL or attribute.type == "json"
            fits = (
                given.kind == wanted.kind
                or loose
                or {given.kind, wanted.kind} in ({"date", "datetime"}, {"number", "record"})
            )
        if not fits or given.kind == "opaque":
            raise FormulaError(f"The result is {given}, but the attribute holds {wanted}.")
        return Fill(layout.table(earlier.name)[0], Program(tree, layout), shape)

    def _past(self) -> Layout:
        """The live model, in which a renamed element also answers to its new name."""
        if self._layout is None:
            state, future = self._migration.state, self._migration.layout.scope.document
            past = Document.model_construct(
                enumerations=tuple(map(self._with_new_values, state.document.enumerations)),
                entities=(*state.document.entities, *self._returning()),
            )
            self._layout = Layout(
                Scope(past, old_names(future, past)),
                state.catalogue.model_copy(update={"codes": self._migration.catalogue.codes}),
            )
        return self._layout

    def _with_new_values(self, old: Enumeration) -> Enumeration:
        """No row has those yet, but a fill may give them."""
        future = self._migration.layout.scope.document.enumerations
        known = {key for value in old.values for key in (value.uid, value.name)}
        values = [value for each in future if each.uid == old.uid for value in each.values]
        return old.replace(values=(*old.values, *(each for each in values if known.isdisjoint((each.uid, each.name)))))

    def _require_one_meaning(self, formula: Formula, past: Scope) -> None:
        kept = self._migration.layout.scope.document.uids()
        for (entity, name), old_name in past.aliases.members.items():
            owner = past.entity(entity)
            removed = named(owner.attributes, name) if owner else None
            if (
                removed
                and removed.uid not in kept
                and any(each.identity == (entity, old_name) for each in formula.uses)
            ):
                raise FormulaError(
                    f"{name} could be the attribute that is removed, or {old_name}, which takes its name. "
                    "Leave that rename for the next publish."
                )

    def _returning(self) -> list[Entity]:
        """The retired entities that come back, with the plain attributes that are stored as they are to be."""
        found = []
        for uid, step in self._migration.tables.items():
            if step.entity and step.before and step.before.retired:
                stored = {key: each.column.shape.type for key, each in step.before.attributes.items()}
                plain = tuple(
                    each
                    for each in step.entity.attributes
                    if stored.get(each.uid) == each.type and not (each.to or each.enumeration or each.formula)
                )
                is_taken = self._migration.state.layout.scope.entity(step.entity.name)
                found.append(Entity(name=step.before.name if is_taken else step.entity.name, uid=uid, attributes=plain))
        return found


def _shape_of(tree: Node, layout: Layout) -> Shape:
    match tree.type.kind:
        case "enum":
            return layout.enum_shape(str(tree.type.target))
        case "record":
            target = str(tree.type.target)
            return Shape(type="reference", target=layout.uid_of(target), key=key_type(target))
        case "number":
            return Shape(type="decimal")
        case "opaque" | "null":
            return Shape(type="text")
        case kind:
            return Shape(type=kind)
