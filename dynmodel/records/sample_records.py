"""Adds sample records within a publish, as one change set. Like an import's rows, they start no automation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from uuid import UUID

from dynmodel.errors import InvalidArgumentError, ProtectedRecordError
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.saving import Inputs, RecordWriter
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.records.users import is_user_model
from dynmodel.schema.sample_records.reading import Sample
from dynmodel.schema.sample_records.tables import MAX_SAMPLE_RECORDS
from dynmodel.storage.classes.entity_class import AttributeField, Record
from dynmodel.storage.state import ModelState


class SampleRefusedError(InvalidArgumentError):
    pass


def add_samples(samples: Sequence[Sample], author: Any, before: ModelState, after: ModelState) -> UUID:
    """Returns the change set. Raises SampleRefusedError or PermissionDeniedError, and the caller then rolls back.

    Whoever creates an entity gives it its first records. One that was live already is written to like any other.
    """
    with write_transaction(author, "import", state=after) as write:
        loader = _Loader(replace(write, fires_automations=False), before)
        for step in (loader.create, loader.close_circles, loader.check):
            for sample in samples:
                with _naming(sample):
                    step(sample)
        return write.change_set


@contextmanager
def _naming(sample: Sample) -> Iterator[None]:
    try:
        yield
    except (InvalidArgumentError, ProtectedRecordError) as error:
        raise SampleRefusedError(f"{sample.title}: {error.message}") from None


class _Loader:
    def __init__(self, write: WriteTransaction, before: ModelState) -> None:
        self._write, self._before = write, before
        self._as_creator = replace(write, access=Access(unrestricted(), write.state))
        self._made: dict[Sample, tuple[RecordWriter, Record]] = {}
        self._existing: dict[AttributeField, list[Any]] = {}
        self._turns = Counter[AttributeField]()

    def create(self, sample: Sample) -> None:
        writer = self._writer(sample)
        entity_class = writer.entity_class
        values = {entity_class.fields[name]: value for name, value in sample.values.items()}
        links = self._links(sample, [name for name in sample.links if name not in sample.late])
        # Rules may read the records that come later, such as an order's lines.
        record = writer.create({**_as_inputs(values), **links}, check=False)
        # As in a form, a new record takes its inline rows even if it is locked from the start.
        self._write.opened[entity_class, record.pk] = self._write.givens
        self._made[sample] = writer, record

    def close_circles(self, sample: Sample) -> None:
        if sample.late:
            self._writer(sample).update(self._made[sample][1], self._links(sample, sorted(sample.late)), check=False)

    def check(self, sample: Sample) -> None:
        writer, record = self._made[sample]
        writer.check(record)

    def _writer(self, sample: Sample) -> RecordWriter:
        write = self._write if self._before.class_with(sample.entity.uid) else self._as_creator
        return RecordWriter(write, write.state.entity_class(sample.entity.name), links_exist=True)

    def _links(self, sample: Sample, names: Sequence[str]) -> Inputs:
        fields, links = self._write.state.entity_class(sample.entity.name).fields, {}
        for name in names:
            keys = [self._made[each][1].pk if each else self._any(fields[name]) for each in sample.links[name]]
            links[fields[name]] = keys if fields[name].is_many else keys[0]
        return links

    def _any(self, link: AttributeField) -> Any:
        """The oldest records that the author may link to take turns."""
        target = str(link.attribute.to)
        if is_user_model(target) and self._write.actor:
            return self._write.actor.pk
        if link not in self._existing:
            made = [record.pk for sample, (_, record) in self._made.items() if sample.entity.name == target]
            keys = self._write.access.link_targets(link).exclude(pk__in=made).order_by("pk")
            self._existing[link] = list(keys.values_list("pk", flat=True)[:MAX_SAMPLE_RECORDS])
        if not (found := self._existing[link]):
            raise InvalidArgumentError(f"{link.attribute.name}: {target} has no record that you may link to.")
        self._turns[link] += 1
        return found[(self._turns[link] - 1) % len(found)]


def _as_inputs(values: Inputs) -> Inputs:
    """A writer parses its inputs, which a value's own JSON is sure to survive."""
    return {each: each.rules.dump(value) for each, value in values.items()}
