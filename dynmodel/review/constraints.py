"""Findings on rules, `locked` and `unique`, which are about whole records as they will be after the publish."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from django.db import connection, models
from django.db.models import Count, Q, QuerySet, Window

from dynmodel.review.rehearsal import attributes_read, rehearsal, rewritten_attributes
from dynmodel.review.row_size import fits
from dynmodel.review.samples import MAX_SAMPLES, shown
from dynmodel.schema import Attribute, Entity, Finding, Severity
from dynmodel.schema.formulas.checking import check_condition, check_formula
from dynmodel.schema.formulas.tree import (
    BOOLEAN,
    Call,
    Constant,
    Given,
    Node,
    as_unchanged,
    members_read,
    reads_one_record,
    walk,
)
from dynmodel.schema.names import counted
from dynmodel.schema.renames import as_renamed, old_names
from dynmodel.schema.scope import Member, Scope
from dynmodel.storage.formulas import Program
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.migration.uniques import UniqueIndex
from dynmodel.storage.physical import field_name, stored_rows


@dataclass(frozen=True)
class _RuleCheck:
    entity: Entity
    position: int
    tree: Node

    def needs(self, scope: Scope) -> Iterator[tuple[str, str]]:
        return attributes_read(self.entity, self.tree, scope)

    def run(self, layout: Layout) -> Iterator[Finding]:
        entity, rule = self.entity, self.entity.rules[self.position]
        if found := records_where(entity, whoever_writes(self.tree), False, layout):
            message = (
                f"The rule {rule.name} of {entity.name} would be broken by {counted(found['rows'], 'record')}. "
                "Correct them first, or change the rule."
            )
            yield Finding.about([entity], "RULE_BROKEN", message, "rules", self.position, **found)
        elif has_givens(self.tree) and (found := records_where(entity, as_unchanged(self.tree), False, layout)):
            message = (
                f"The rule {rule.name} of {entity.name} depends on the write or on who makes it. Saved as they are, "
                f"with nobody acting, {counted(found['rows'], 'record')} would fail it. Edits of attributes that it "
                "does not read stay possible."
            )
            yield Finding.about(
                [entity], "RULE_LIMITS_EDITS", message, "rules", self.position, severity=Severity.ADVICE, **found
            )


class _LockCheck(_RuleCheck):
    def run(self, layout: Layout) -> Iterator[Finding]:
        entity = self.entity
        found = records_where(entity, self.tree, True, layout) or {"rows": 0}
        whom = " with nobody acting; it depends on the user" if has_givens(self.tree) else ""
        message = (
            f"The `locked` of {entity.name} would lock {counted(found['rows'], 'record')} now{whom}. "
            "A locked record and its inline children cannot be changed or deleted, except by an undo."
        )
        yield Finding.about([entity], "RECORDS_LOCKED", message, "locked", severity=Severity.ADVICE, **found)


def has_givens(tree: Node) -> bool:
    return any(isinstance(node, Given) for node in walk(tree))


def whoever_writes(tree: Node) -> Node:
    """The condition with each part unknown that depends on the write, so that it is false only if it is for any."""
    if isinstance(tree, Call) and tree.operation in ("and", "or", "not"):
        return replace(tree, arguments=tuple(map(whoever_writes, tree.arguments)))
    return Constant(BOOLEAN, None) if has_givens(tree) else tree


def records_where(entity: Entity, tree: Node, result: bool, layout: Layout) -> dict[str, Any]:
    """A finding's `rows` and `samples`, or nothing if the condition has that result for no record."""
    own = {each.attribute.name: each for each in members_read(tree) if each.owner is entity and not each.is_list}
    members = [own[each.name] for each in entity.all_attributes if each.name in own]
    holds = Program(tree, layout).value(models.BooleanField())
    rows = _rows(entity, members, layout).alias(holds=holds).filter(holds=result)
    return {"rows": count, "samples": _samples(rows, members, layout)} if (count := rows.count()) else {}


@dataclass(frozen=True)
class _UniqueCheck:
    entity: Entity
    index: UniqueIndex

    def needs(self, scope: Scope) -> Iterator[tuple[str, str]]:
        return ((self.entity.uid, uid) for uid in self.index.uids)

    def run(self, layout: Layout) -> Iterator[Finding]:
        entity, unique = self.entity, self.index.unique
        known = layout.scope.members(entity)
        names = [field_name(column) for column in self.index.columns]
        read = [known[each.name] for each in entity.all_attributes if each.uid in self.index.uids]
        rows = _rows(entity, read, layout)
        rows = rows.filter(self.index.condition, Q(*((f"{name}__isnull", False) for name in names)))
        twins = rows.annotate(twins=Window(Count("id"), partition_by=names)).filter(twins__gt=1)
        position = entity.unique.index(unique)
        if count := twins.count():
            message = (
                f"{entity.name} must be unique by {', '.join(unique.attributes)}, but {counted(count, 'record')} "
                "would share those values. Correct them first, or drop that `unique`."
            )
            samples = _samples(twins.order_by(*names, "id"), [known[name] for name in unique.attributes], layout)
            yield Finding.about([entity], "DUPLICATE_VALUES", message, "unique", position, rows=count, samples=samples)
        elif connection.vendor == "postgresql" and not fits(lambda: self._build_index(rows.model)):
            message = (
                f"{entity.name} must be unique by {', '.join(unique.attributes)}, but a record's values there take "
                "more than the 2,700 bytes that PostgreSQL allows. Shorten them first, or drop that `unique`."
            )
            yield Finding.about([entity], "LIMIT_EXCEEDED", message, "unique", position)

    def _build_index(self, rehearsed: Any) -> None:
        with connection.schema_editor(atomic=False) as editor:
            editor.add_constraint(rehearsed, self.index.constraint())


def check_constraints(migration: Migration, cells: Cells, kept: Collection[str] = ()) -> Iterator[Finding]:
    """`kept` has the uids of entities that are known to keep their `unique`, and the rules of `check_own_rules`."""
    checks = [
        each
        for each in _due_checks(migration)
        if each.entity.uid not in kept or (type(each) is _RuleCheck and not reads_one_record(each.tree))
    ]
    needed = [each for check in checks for each in check.needs(migration.layout.scope)]
    with rehearsal(migration, cells, needed) as layout:
        findings = [finding for check in checks for finding in check.run(layout)]
    yield from findings


def check_own_rules(migration: Migration, uids: Collection[str], future: Layout) -> Iterator[Finding]:
    """Those rules of these entities that read no other record, on tables that have their future values."""
    for each in _due_checks(migration):
        if each.entity.uid in uids and type(each) is _RuleCheck and reads_one_record(each.tree):
            yield from each.run(future)


def _due_checks(migration: Migration) -> Iterator[_RuleCheck | _UniqueCheck]:
    """Those that are new, or that read something that changes. No other can be broken by this publish."""
    scope, live = migration.layout.scope, migration.state
    rewritten = rewritten_attributes(migration)
    renaming = Scope(scope.document, old_names(live.document, scope.document))
    before = {each.uid: each for each in live.document.entities}
    for entity in scope.document.entities:
        if entity.uid not in live.catalogue.tables and entity.uid not in migration.receiving:
            continue
        known = set()
        if (entity.rules or entity.locked) and entity.uid in before:
            known = {(key, text) for key, _, text in _conditions(as_renamed(before[entity.uid], entity, renaming))}
        for key, position, text in _conditions(entity):
            formula = check_condition(scope, entity, text, key=key)
            touched = any(member.attribute.uid in rewritten for member in members_read(formula.tree))
            if touched or (key, text) not in known or formulas_change(formula.uses, migration, renaming):
                yield (_RuleCheck if key == "rules" else _LockCheck)(entity, position, formula.tree)
        if entity.uid in migration.receiving:
            yield from (_UniqueCheck(entity, UniqueIndex.of(entity, each, migration.layout)) for each in entity.unique)
        elif step := migration.tables.get(entity.uid):
            for index in step.uniques:
                if not index.uids.isdisjoint(rewritten) or index.name not in live.catalogue.tables[entity.uid].uniques:
                    yield _UniqueCheck(entity, index)


def _conditions(entity: Entity) -> Iterator[tuple[str, int, str]]:
    yield from (("rules", position, rule.check) for position, rule in enumerate(entity.rules))
    if entity.locked:
        yield "locked", 0, entity.locked


def formulas_change(uses: frozenset[Member], migration: Migration, renaming: Scope) -> bool:
    """Whether a formula attribute among `uses`, or one that those use, may give other results than it does now."""
    for member in uses:
        if text := member.attribute.formula:
            live = migration.state.class_with(member.owner.uid)
            earlier = as_renamed(live.entity, member.owner, renaming).attributes if live else ()
            if _meaning(member.attribute) not in map(_meaning, earlier):
                return True
            if formulas_change(check_formula(migration.layout.scope, member.owner, text).uses, migration, renaming):
                return True
    return False


def _meaning(attribute: Attribute) -> tuple[Any, ...]:
    return attribute.uid, attribute.formula, attribute.type, attribute.precision


def _rows(entity: Entity, members: list[Member], layout: Layout) -> QuerySet[Any]:
    table = layout.catalogue.tables[entity.uid]
    rows: QuerySet[Any] = stored_rows(table.name, [table.attributes[each.attribute.uid].column for each in members])
    return rows.order_by("id")


def _samples(rows: QuerySet[Any], members: list[Member], layout: Layout) -> tuple[dict[str, Any], ...]:
    shapes = {each.attribute.name: layout.shape(each.attribute) for each in members}
    found = rows.values_list("id", *(field_name(layout.column(each)) for each in members))[:MAX_SAMPLES]
    return tuple(
        {
            "id": key,
            "value": {name: shown(value, shape) for (name, shape), value in zip(shapes.items(), values, strict=True)},
        }
        for key, *values in found
    )
