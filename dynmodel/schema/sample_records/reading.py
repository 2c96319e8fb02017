"""Reads sample records against a document: their values, their links, and an order in which they can be created."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from dynmodel.conf import installation_zone
from dynmodel.schema.document import Attribute, Document, Entity, named
from dynmodel.schema.names import loose_key, quote, suggest
from dynmodel.schema.sample_records.tables import (
    ANY,
    MAX_SAMPLE_CHARACTERS,
    MAX_SAMPLE_RECORDS,
    SampleTable,
    count_records,
)
from dynmodel.schema.values import ValueRules

MAX_PROBLEMS = 20
#: A language model does not know the date, and samples should show in this month's calendar.
_FROM_TODAY = re.compile(r"today(?: ?(?P<days>[+-] ?[0-9]{1,5}))?(?:[ T](?P<time>[0-9:]+))?", re.IGNORECASE)


@dataclass(eq=False)
class Sample:
    entity: Entity
    #: From 1, among its entity's.
    number: int
    texts: dict[str, str]
    #: By attribute name, as are the next two. Empty values are left out, so that defaults apply.
    values: dict[str, Any] = field(default_factory=dict)
    #: None stands for a record that exists already.
    links: dict[str, list["Sample | None"]] = field(default_factory=dict, repr=False)
    #: The links that close a circle, and so are set once all the records exist.
    late: set[str] = field(default_factory=set)

    @property
    def title(self) -> str:
        return f"Sample {self.number} of {self.entity.name}"

    def attribute(self, name: str) -> Attribute:
        return next(each for each in self.entity.all_attributes if each.name == name)


@dataclass(frozen=True)
class Samples:
    #: With no problems, each stands after those that it links to, apart from its `late` links.
    records: list[Sample]
    problems: list[str]


def read_samples(tables: Sequence[SampleTable], document: Document) -> Samples:
    """`document` must be valid, and `tables` have one for each entity at most. Nothing here needs the rows."""
    characters = sum(len(text) for table in tables for record in table.records for text in record.values())
    if count_records(tables) > MAX_SAMPLE_RECORDS or characters > MAX_SAMPLE_CHARACTERS:
        limits = f"{MAX_SAMPLE_RECORDS} sample records, with {MAX_SAMPLE_CHARACTERS:,} characters in all"
        return Samples([], [f"A publish can add {limits}. Import more from a file."])
    problems: list[str] = []
    by_entity: dict[str, list[Sample]] = {}
    for table in tables:
        if entity := named(document.entities, table.entity):
            by_entity[entity.name] = [Sample(entity, at, texts) for at, texts in enumerate(table.records, 1)]
        else:
            hint = suggest(table.entity, [each.name for each in document.entities])
            problems.append(f"There is no entity {quote(table.entity)} to take sample records.{hint}")
    records = [each for samples in by_entity.values() for each in samples]
    # A fault that many samples share is told once, so that it hides no other.
    faults: dict[tuple[str, str], list[Sample]] = {}
    for sample in records:
        for fault in _read(sample, document, by_entity):
            faults.setdefault((sample.entity.name, fault), []).append(sample)
    for (_, fault), (first, *others) in faults.items():
        problems.append(f"{first.title}{f' and {len(others)} more' if others else ''}: {fault}")
    return Samples(records, problems[:MAX_PROBLEMS]) if problems else _in_order(records)


def _read(sample: Sample, document: Document, by_entity: dict[str, list[Sample]]) -> Iterator[str]:
    attributes = {each.name: each for each in sample.entity.all_attributes}
    for name in sample.texts:
        if name not in attributes and name != "id":
            yield f"There is no attribute {quote(name)}.{suggest(name, attributes)}"
    for name, attribute in attributes.items():
        text = sample.texts.get(name, "").strip()
        try:
            if attribute.formula or attribute.on_save:
                continue
            if not text or (attribute.type == "many" and not _items(text)):
                if attribute.required and attribute.default is attribute.default_formula is None:
                    raise ValueError("This is required.")
            elif attribute.type == "file":
                raise ValueError("A sample record cannot have a file.")
            elif attribute.to:
                items = _items(text) if attribute.type == "many" else [text]
                sample.links[name] = [_target(each, attribute.to, by_entity.get(attribute.to, [])) for each in items]
            elif (value := _value(ValueRules.of(attribute, document), text)) is not None:
                sample.values[name] = value
        except ValueError as error:
            yield f"{name}: {error}"


def _value(rules: ValueRules, text: str) -> Any:
    if rules.attribute.type == "json":
        with suppress(json.JSONDecodeError, RecursionError):
            return rules.clean(json.loads(text, parse_float=Decimal))
    if rules.attribute.type in ("date", "datetime") and (found := _FROM_TODAY.fullmatch(text)):
        day = datetime.now(installation_zone()).date() + timedelta(days=int((found["days"] or "0").replace(" ", "")))
        text = f"{day}T{(found['time'] or '09:00').zfill(5)}" if rules.attribute.type == "datetime" else str(day)
    if rules.attribute.type == "datetime":
        # A time with no zone is the one that people here read.
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            text = moment.replace(tzinfo=moment.tzinfo or installation_zone()).isoformat()
    if rules.choices and not named(rules.choices, text):
        alike = (each for each in rules.choices if loose_key(text) in map(loose_key, (each.name, each.label_in())))
        text = next((each.name for each in alike), text)
    return rules.clean(text)


def _items(text: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(text), list):
            return [str(each) for each in items]
    return [each.strip() for each in text.split(",") if each.strip()]


def _target(text: str, entity: str, samples: list[Sample]) -> Sample | None:
    if text.lower() == ANY:
        return None
    found = [each for each in samples if str(each.number) == text]
    found = found or [each for each in samples if text in each.texts.values()]
    if len(found) == 1:
        return found[0]
    numbers = f"the number of one, from 1 to {len(samples)}" if samples else f"sample records of {entity} too"
    raise ValueError(f'{quote(text)} names no one sample of {entity}. Give {numbers}, or "{ANY}" for an existing one.')


def _in_order(records: list[Sample]) -> Samples:
    done: dict[Sample | None, None] = {None: None}
    waiting = list(records)

    def open_links(sample: Sample) -> list[str]:
        return [name for name, targets in sample.links.items() if any(each not in done for each in targets)]

    def can_wait(sample: Sample) -> bool:
        return not any(sample.attribute(name).required for name in open_links(sample))

    while waiting:
        ready = next((each for each in waiting if not open_links(each)), None) or next(filter(can_wait, waiting), None)
        if ready is None:
            message = f"{waiting[0].title}: Its required links lead round in a circle, so no record can be the first."
            return Samples(records, [message])
        ready.late = set(open_links(ready))
        done[ready] = None
        waiting.remove(ready)
    return Samples([each for each in done if each], [])
