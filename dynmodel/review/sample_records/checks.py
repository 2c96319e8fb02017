"""Tries sample records beside the real rows, in a rehearsal's temporary tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db import models
from django.db.models import Max, Q, QuerySet

from dynmodel.records.users import is_user_model
from dynmodel.review.constraints import whoever_writes
from dynmodel.review.rehearsal import attributes_read, rehearsal
from dynmodel.schema import Attribute, Entity, Finding
from dynmodel.schema.formulas.checking import check_condition
from dynmodel.schema.formulas.tree import Node, members_read
from dynmodel.schema.hosts import host_models
from dynmodel.schema.names import in_words
from dynmodel.schema.sample_records.reading import MAX_PROBLEMS, Sample, Samples
from dynmodel.schema.sample_records.tables import MAX_SAMPLE_RECORDS
from dynmodel.schema.scope import KEY_UID
from dynmodel.schema.values import ValueRules
from dynmodel.storage.formulas import Program
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.planning import Migration, TableMigration
from dynmodel.storage.migration.uniques import UniqueIndex
from dynmodel.storage.physical import field_name, stored_rows

SAMPLES_INVALID = "SAMPLES_INVALID"
#: An existing record is in the way. The message says neither which, nor which sample, since that would tell its value.
SAMPLES_CLASH = "SAMPLES_CLASH"


def sample_findings(messages: Sequence[str], code: str = SAMPLES_INVALID) -> list[Finding]:
    return [Finding(id=f"{code}:{at}", code=code, message=each) for at, each in enumerate(messages[:MAX_PROBLEMS])]


def check_samples(samples: Samples, cells: Cells | None) -> list[Finding]:
    """With no `cells`, only what the document can tell. What depends on a computed default is left to the publish."""
    if samples.problems or cells is None or not samples.records:
        return sample_findings(samples.problems)
    migration = cells.migration
    trial = _Trial(samples.records, migration)
    # A rehearsal copies only the tables that have a step, and the samples must never reach a real one.
    live = {each.entity.uid: (each.entity, migration.catalogue.tables[each.entity.uid]) for each in samples.records}
    steps = {uid: TableMigration(entity, table, table) for uid, (entity, table) in live.items()} | migration.tables
    with rehearsal(replace(migration, tables=steps), cells, trial.needs) as layout:
        trial.run(layout)
    return [*sample_findings(trial.problems), *sample_findings(trial.clashes, SAMPLES_CLASH)]


@dataclass(frozen=True)
class _Unique:
    attributes: Sequence[Attribute]
    condition: Q


class _Trial:
    def __init__(self, samples: list[Sample], migration: Migration) -> None:
        self.problems: list[str] = []
        self.clashes: list[str] = []
        self._samples, self._scope = samples, migration.layout.scope
        self._entities = list({each.entity.uid: each.entity for each in samples}.values())
        self._keys: dict[Sample, int] = {}
        self._existing: dict[str, list[Any]] = {}
        self._turns = Counter[str]()
        #: The uids of the attributes of which some value cannot be known here.
        self._unknown: set[str] = set()
        self._rules: list[tuple[Entity, str, Node]] = []
        self._uniques: list[tuple[Entity, _Unique]] = []
        self.needs = {(each.uid, KEY_UID) for each in self._entities}
        for name in {each.attribute(name).to for each in samples for name in each.links if None in each.links[name]}:
            self.needs |= {(each.uid, KEY_UID) for each in self._scope.document.entities if each.name == name}
        for entity in self._entities:
            self._note_checks(entity, migration)

    def _note_checks(self, entity: Entity, migration: Migration) -> None:
        for rule in entity.rules:
            tree = whoever_writes(check_condition(self._scope, entity, rule.check, key="rules").tree)
            self._rules.append((entity, f"{rule.name} ({rule.check})", tree))
            self.needs.update(attributes_read(entity, tree, self._scope))
        attributes = {each.name: each for each in entity.all_attributes}
        for attribute in (each for each in attributes.values() if each.unique):
            self._uniques.append((entity, _Unique([attribute], Q())))
            self.needs.add((entity.uid, attribute.uid))
        for index in (UniqueIndex.of(entity, each, migration.layout) for each in entity.unique):
            self._uniques.append((entity, _Unique([attributes[n] for n in index.unique.attributes], index.condition)))
            self.needs.update((entity.uid, uid) for uid in index.uids)

    def run(self, layout: Layout) -> None:
        last = {each.uid: self._rows(each, layout).aggregate(last=Max("id"))["last"] or 0 for each in self._entities}
        self._keys = {each: last[each.entity.uid] + each.number for each in self._samples}
        # All are worked out before any is stored, so that none passes for an existing record.
        values = {each: self._values(each, layout) for each in self._samples}
        if self.problems:
            self.problems = list(dict.fromkeys(self.problems))
            return
        for entity in self._entities:
            rows = self._rows(entity, layout)
            rows.bulk_create(rows.model(id=self._keys[each], **values[each]) for each in self._of(entity))
        for entity, unique in self._uniques:
            self._check_unique(entity, unique, last[entity.uid], layout)
        for entity, title, tree in self._rules:
            if self._unknown.isdisjoint(each.attribute.uid for each in members_read(tree)):
                holds = Program(tree, layout).value(models.BooleanField())
                own = self._rows(entity, layout).filter(id__gt=last[entity.uid])
                broken = own.alias(holds=holds).filter(holds=False).order_by("id").values_list("id", flat=True)
                if numbers := [str(key - last[entity.uid]) for key in broken]:
                    self.problems.append(f"The rule {title} of {entity.name} is broken by sample {in_words(numbers)}.")

    def _of(self, entity: Entity) -> Iterator[Sample]:
        return (each for each in self._samples if each.entity is entity)

    def _columns(self, entity: Entity) -> list[Attribute]:
        return [each for each in entity.all_attributes if (entity.uid, each.uid) in self.needs and each.type != "many"]

    def _field(self, entity: Entity, attribute: Attribute, layout: Layout) -> str:
        return field_name(layout.catalogue.tables[entity.uid].attributes[attribute.uid].column)

    def _rows(self, entity: Entity, layout: Layout) -> QuerySet[Any]:
        table = layout.catalogue.tables[entity.uid]
        rows: QuerySet[Any] = stored_rows(table.name, [table.attributes[a.uid].column for a in self._columns(entity)])
        return rows

    def _values(self, sample: Sample, layout: Layout) -> dict[str, Any]:
        entity, values = sample.entity, dict(sample.values)
        for name, targets in sample.links.items():
            attribute = sample.attribute(name)
            keys = [self._keys[each] if each else self._any(entity, attribute, layout) for each in targets]
            values[name] = keys[0]
            if attribute.type == "many":
                self._unknown.add(attribute.uid)
        for each in (each for each in entity.all_attributes if each.name not in values):
            values[each.name] = ValueRules.of(each, self._scope.document).default
            if each.default_formula or each.on_save:
                self._unknown.add(each.uid)
        return {
            self._field(entity, each, layout): layout.code(each.enumeration, value) if each.enumeration else value
            for each in self._columns(entity)
            if (value := values[each.name]) is not None
        }

    def _any(self, entity: Entity, link: Attribute, layout: Layout) -> Any:
        """Takes turns as the publish will."""
        name = str(link.to)
        if is_user_model(name):
            self._unknown.add(link.uid)
            return None
        if name not in self._existing:
            target = next((each for each in self._scope.document.entities if each.name == name), None)
            rows = self._rows(target, layout) if target else host_models()[name]._default_manager
            self._existing[name] = list(rows.order_by("pk").values_list("pk", flat=True)[:MAX_SAMPLE_RECORDS])
        if not (found := self._existing[name]):
            self.problems.append(
                f"The samples of {entity.name} link to an existing record, and {name} has none. Give it samples too."
            )
            return None
        self._turns[link.uid] += 1
        return found[(self._turns[link.uid] - 1) % len(found)]

    def _check_unique(self, entity: Entity, unique: _Unique, last: int, layout: Layout) -> None:
        fields = [self._field(entity, each, layout) for each in unique.attributes]
        rows = self._rows(entity, layout).filter(unique.condition, **{f"{each}__isnull": False for each in fields})
        alike = rows.filter(**{f"{each}__in": rows.filter(id__gt=last).values(each) for each in fields})
        holders = defaultdict(list)
        for key, *values in alike.order_by("id").values_list("id", *fields):
            holders[tuple(values)].append(key - last)
        shared = [numbers for numbers in holders.values() if len(numbers) > 1 and numbers[-1] > 0]
        names = ", ".join(each.name for each in unique.attributes)
        for numbers in (each for each in shared if each[0] > 0):
            self.problems.append(f"Samples {in_words(map(str, numbers))} of {entity.name} must differ in {names}.")
        if any(numbers[0] <= 0 for numbers in shared):
            self.clashes.append(
                f"A sample of {entity.name} has the same {names} as an existing record. The samples need other values."
            )
