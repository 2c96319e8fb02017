"""Formulas that a publish runs once, over the rows as they are before it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from dynmodel.schema.conversions import Shape
from dynmodel.schema.document import Attribute, Document, Entity, Enumeration, named
from dynmodel.schema.formulas.checking import Formula
from dynmodel.schema.formulas.syntax import FormulaError, NamePath, parse
from dynmodel.schema.formulas.tree import KEYS, NULL, NUMBER, TEXT, Node, Read, Rollup, Type, members_read, operands
from dynmodel.schema.hosts import key_type
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.renames import old_names
from dynmodel.schema.scope import KEY_UID, Scope, key_of
from dynmodel.storage.catalogue import StoredAttribute
from dynmodel.storage.formulas import Program
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.generations import read_histories
from dynmodel.storage.migration.planning import Migration, fill_key
from dynmodel.storage.migration.sources import PairSource, Source, Subset
from dynmodel.storage.physical import stored_rows


@dataclass(frozen=True)
class Fill:
    table: str
    program: Program
    #: Of its results.
    shape: Shape
    _: KW_ONLY
    #: For a value that no formula can hold, such as JSON: the program gives the id of the record that has it here.
    stored_in: tuple[str, str, StoredAttribute] | None = None
    #: For a link to an entity that is filled from the program's records: its uid, and how their keys start.
    leads_to: tuple[str, str] | None = None
    #: Whether `table` is a copy of the future one.
    reads_future: bool = False

    @classmethod
    def of(cls, table: str, program: Program, *, reads_future: bool = False) -> "Fill":
        return cls(table, program, _shape_of(program.tree, program.layout), reads_future=reads_future)

    @property
    def uids_read(self) -> set[str]:
        """Of the stored attributes that its results depend on."""
        uids = {member.attribute.uid for member in members_read(self.program.tree)} - {KEY_UID}
        return uids | {self.stored_in[1]} if self.stored_in else uids

    def values(self, keys: Sequence[int]) -> dict[int, Any]:
        """For at least these ids, which are in order."""
        rows = stored_rows(self.table, ()).filter(id__range=(keys[0], keys[-1]))
        results = dict(rows.values_list("id", self.program.exact_value()))
        if self.stored_in:
            table, _, stored = self.stored_in
            holders = {key: int(holder) for key, holder in results.items() if holder is not None}
            found = {key: values[-1] for key, values, _ in read_histories(table, stored, set(holders.values()))}
            return {key: found.get(holder) for key, holder in holders.items()}
        if self.shape.type == "many":
            parse = self.shape.item_definition.parse
            return {key: tuple(sorted(map(parse, text.split()))) for key, text in results.items() if text}
        return results


class Fills:
    def __init__(self, migration: Migration, subsets: Mapping[str, Subset]) -> None:
        """A fill over a table whose name is in `subsets` gives values only for those rows."""
        self._migration, self._subsets = migration, subsets
        self._layout: Layout | None = None

    def of_dropped_formula(self, entity: Entity, attribute: Attribute) -> Fill:
        entity_class = self._migration.state.class_with(entity.uid)
        assert entity_class is not None
        old = next(each for each in entity_class.formulas if each.attribute.uid == attribute.uid)
        layout, program = self._migration.state.layout, old.program
        return Fill(self._limited(Source(layout, entity_class.entity)).table, program, layout.shape(old.attribute))

    def of_text(self, entity: Entity, attribute: Attribute, text: str) -> Fill:
        """Raises FormulaError."""
        layout = self._past()
        earlier = layout.entity_with(entity.uid)
        assert earlier is not None
        return self.of_source(self._limited(Source(layout, earlier)), attribute, text, fill_key(attribute))

    def source_of(self, entity: Entity) -> Source:
        """What an entity's fill runs over. Raises FormulaError."""
        assert entity.fill is not None
        layout, (name, links) = self._past(), entity.fill.source
        found = layout.scope.entity(layout.scope.aliases.entities.get(name, name))
        if found is None or found.uid == entity.uid:
            others = (each.name for each in self._migration.state.document.entities)
            raise FormulaError(f"No entity named {quote(name)} is published.{suggest(name, others)}")

        def many(text: str) -> Attribute | None:
            attribute = named(found.attributes, layout.scope.aliases.members.get((found.name, text), text))
            return attribute if attribute and attribute.type == "many" else None

        # A reference that is given a `many` can only mean each of its links.
        references = (each.name for each in entity.all_attributes if each.type == "reference")
        given = (entity.fill.with_.get(each, "").strip() for each in references)
        if attribute := many(links) if links else next(filter(None, map(many, given)), None):
            return self._limited(PairSource.of(layout, found, attribute))
        if links:
            choices = suggest(links, [each.name for each in found.attributes if each.type == "many"])
            raise FormulaError(f"{found.name} has no `many` named {quote(links)}.{choices}")
        return self._limited(Source(layout, found))

    def _limited(self, source: Source) -> Source:
        return replace(source, subset=self._subsets.get(source.table))

    def of_source(self, source: Source, attribute: Attribute, text: str, key: str = "fill") -> Fill:
        """Raises FormulaError."""
        layout, target = source.layout, self._migration.layout.shape(attribute)
        formula = (attribute.type == "many" and _linked_records(source, text)) or source.check(text, key)
        self._require_one_meaning(formula, layout.scope)
        tree, wanted = formula.tree, Type.of(attribute)
        if tree.type.kind == "opaque" and (copy := _copy_of(tree, source)) and copy.shape.type == attribute.type:
            return copy
        fill = Fill.of(source.table, Program(tree, layout))
        given = tree.value.type if isinstance(tree, Rollup) and tree.function == KEYS else tree.type
        if given.kind == wanted.kind == "record":
            if leads_to := fill.shape.target != target.target and self._filled_from(target, fill.shape):
                return replace(fill, leads_to=leads_to)
            fits = fill.shape.target == target.target
        else:
            loose = TEXT in (given, wanted) or given == NULL or attribute.type == "json"
            fits = (
                given.kind == wanted.kind
                or loose
                or {given.kind, wanted.kind} in ({"date", "datetime"}, {"number", "record"})
            )
        if not fits or given.kind == "opaque":
            raise FormulaError(f"The result is {given}, but the attribute holds {wanted}.")
        return fill

    def _filled_from(self, target: Shape, given: Shape) -> tuple[str, str] | None:
        entity = self._migration.layout.entity_with(str(target.target))
        if entity is None or entity.fill is None or given.type != "reference":
            return None
        source = self.source_of(entity)
        return (entity.uid, source.prefix) if type(source) is Source and source.entity.uid == given.target else None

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


def _linked_records(source: Source, text: str) -> Formula | None:
    """If the text is a path that leads to a list of records, such as `tags`: a formula for all their ids."""
    with suppress(FormulaError):
        formula = source.check(f"count({text})") if isinstance(parse(text), NamePath) else None
        if (
            formula
            and isinstance(counting := operands(formula.tree)[0], Rollup)
            and counting.value.type.kind == "record"
        ):
            return replace(formula, tree=replace(counting, type=TEXT, function=KEYS))
    return None


def _copy_of(tree: Node, source: Source) -> Fill | None:
    """If the formula only reads an entity's attribute: a fill that takes the stored value as it is."""
    read = tree.value if isinstance(tree, Rollup) else tree
    if not isinstance(read, Read) or not (table := source.layout.catalogue.tables.get(read.member.owner.uid)):
        return None
    holder: Node = Read(NUMBER, read.place, key_of(read.member.owner))
    holder = replace(tree, type=NUMBER, value=holder) if isinstance(tree, Rollup) else holder
    stored = table.attributes[uid := read.member.attribute.uid]
    program = Program(holder, source.layout)
    return Fill(source.table, program, stored.column.shape, stored_in=(table.name, uid, stored))


def _shape_of(tree: Node, layout: Layout) -> Shape:
    if isinstance(tree, Rollup) and tree.function == KEYS:
        return _shape_of(tree.value, layout).model_copy(update={"type": "many"})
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
