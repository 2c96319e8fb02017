"""Keeps datasets and their examples."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from math import inf
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Count, QuerySet

from agent.evaluation.client import RunStillActiveError
from agent.evaluation.privacy import quotes_private_run
from agent.experiments.adapters import adapter_of
from agent.experiments.files import read_examples, write_example
from agent.experiments.models import DatasetRow, ExampleRow
from agent.experiments.privacy import readable_examples, source_of
from agent.experiments.values import MAX_EXAMPLES, DatasetRecord, Example, ExampleRecord, NewDataset
from agent.graph import find_run
from agent.graph.encoding import as_text
from agent.graph.isolation import refuse_in_experiment
from agent.graph.privacy import ERASED
from agent.records.erasure import hold_off_erasure
from agent.records.readers import require_readable
from dynmodel.errors import ConflictError, InvalidArgumentError, NotFoundError, TooLargeError
from dynmodel.http.bodies import validated
from dynmodel.http.paging import DEFAULT_SIZE, Page, PageRequest, require_integer

_VALUES = ("name", "args", "expected", "answers")


class DatasetClient:
    """Checks no permissions, but for one: a `user` has nothing to do with an example whose run they may not read."""

    def __init__(self, user: Any = None) -> None:
        self._user = user

    def create(self, name: str, agent: str, description: str = "") -> DatasetRecord:
        """Raises ConflictError if the name is taken."""
        refuse_in_experiment("make a dataset")
        given = validated(NewDataset, {"name": name, "agent": agent, "description": description})
        adapter_of(given.agent)
        if not DatasetRow.objects.get_or_create(name=given.name, defaults=dict(given))[1]:
            raise ConflictError(f"There is already a dataset named {name!r}.")
        return self.get(name)

    def get(self, name: str) -> DatasetRecord:
        return _dataset_record(find_dataset(name, _counted()))

    def list(self, *, agent: str | None = None, page: int = 1, size: int = DEFAULT_SIZE) -> Page[DatasetRecord]:
        rows = _counted() if agent is None else _counted().filter(agent=as_text(agent))
        return PageRequest.of(page, size).fetch(rows.order_by("name"), _dataset_record)

    def describe(self, name: str, description: str) -> DatasetRecord:
        with locked_dataset(name) as dataset:
            given = validated(NewDataset, {"name": name, "agent": dataset.agent, "description": description})
            dataset.description = given.description
            dataset.save()
        return self.get(name)

    def delete(self, name: str) -> None:
        """With all its examples. Its experiments stay."""
        with locked_dataset(name) as dataset:
            dataset.examples.only("id").delete()
            dataset.delete()

    def add(self, dataset: str, /, **example: Any) -> ExampleRecord:
        """Takes `args`, and perhaps `expected`, `answers` and a `name`."""
        with locked_dataset(dataset) as row:
            return _record(_add(row, validated(Example, example)))

    def add_run(self, dataset: str, run_id: UUID | str, /, **changes: Any) -> ExampleRecord:
        """Keeps a run that has ended, with its answers, and expects its result. `changes` are as for `add`.

        A run that the dataset already has gives the same example again, with the changes.
        """
        with locked_dataset(dataset) as row:
            run = find_run(run_id)
            if self._user is not None:
                require_readable(self._user, run.run_id)
            if run.agent != row.agent:
                problem = f"That is a run of {run.agent!r}, and this dataset is for {row.agent!r}."
                raise InvalidArgumentError.for_fields({"run_id": [problem]})
            if run.status.is_active:
                raise RunStillActiveError("That run has not ended yet, so it cannot be an example.")
            if run.error == ERASED:
                raise InvalidArgumentError.for_fields({"run_id": [ERASED]})
            if quotes_private_run(run.run_id):
                problem = "That run is a part of the evaluation of a run that has used records, and may quote them."
                raise InvalidArgumentError.for_fields({"run_id": [problem]})
            if known := row.examples.filter(run_id=run.run_id).first():
                return self.update(dataset, known.id, **changes)
            taken = dict(adapter_of(row.agent).example_of(run))
            name = _free_name(row, f"run-{str(run.run_id)[:8]}")
            example = validated(Example, {**taken, "name": name, **changes})
            return _record(_add(row, example, run_id=run.run_id, source_id=source_of(run.run_id)))

    def examples(self, dataset: str, *, page: int = 1, size: int = DEFAULT_SIZE) -> Page[ExampleRecord]:
        """The oldest first."""
        return PageRequest.of(page, size).fetch(self._examples(find_dataset(dataset)), _record)

    def example(self, dataset: str, example_id: int | str) -> ExampleRecord:
        return _record(self._find(find_dataset(dataset), example_id))

    def update(self, dataset: str, example_id: int | str, /, **changes: Any) -> ExampleRecord:
        """Changes what is given, of what `add` takes. A private example stays private."""
        with locked_dataset(dataset) as row:
            found = self._find(row, example_id)
            example = validated(Example, {key: getattr(found, key) for key in _VALUES} | changes)
            if "args" in changes:
                adapter_of(row.agent).check_args(example.args)
            if example.name not in (None, found.name):
                _require_free(row, example.name)
            vars(found).update(dict(example), name=example.name or found.name)
            found.save(update_fields=_VALUES)
            return _record(found)

    def remove(self, dataset: str, example_id: int | str) -> None:
        with locked_dataset(dataset) as row:
            self._find(row, example_id).delete()

    def dump(self, dataset: str) -> Iterator[str]:
        """The lines of its file. Private examples are left out, since no erasure could reach the file."""
        rows = find_dataset(dataset).examples.filter(source=None).order_by("id")
        return (write_example({key: getattr(each, key) for key in _VALUES}) for each in rows.iterator(200))

    def load(self, dataset: str, text: str) -> DatasetRecord:
        """Makes the dataset's examples those of the file, and keeps its private ones. It is all or nothing."""
        return self.replace(dataset, read_examples(text, adapter_of(find_dataset(dataset).agent)))

    def replace(self, dataset: str, examples: Sequence[Example]) -> DatasetRecord:
        """As `load`, for examples that have been checked and have distinct names."""
        with locked_dataset(dataset) as row:
            private = set(row.examples.exclude(source=None).values_list("name", flat=True))
            if taken := private & {each.name for each in examples}:
                raise ConflictError(f"The name {min(taken)!r} is that of an example which holds records' values.")
            _require_room(len(private) + len(examples))
            known = {each.name: each for each in row.examples.filter(source=None).defer(*_VALUES[1:])}
            row.examples.filter(source=None).only("id").delete()
            ExampleRow.objects.bulk_create(_in_order(row, examples, known), batch_size=100)
        return self.get(dataset)

    def _examples(self, dataset: DatasetRow) -> QuerySet[ExampleRow]:
        return readable_examples(dataset.examples.order_by("id"), self._user)

    def _find(self, dataset: DatasetRow, example_id: int | str) -> ExampleRow:
        key = require_integer("example_id", example_id, 1)
        if (found := self._examples(dataset).filter(id=key).first()) is None:
            raise NotFoundError(f"The dataset {dataset.name!r} has no example {example_id}.")
        return found


def find_dataset(name: str, among: QuerySet[DatasetRow] | None = None) -> DatasetRow:
    if (found := (DatasetRow.objects if among is None else among).filter(name=as_text(name)).first()) is None:
        raise NotFoundError(f"There is no dataset named {name!r:.200}.")
    return found


@contextmanager
def locked_dataset(name: str) -> Iterator[DatasetRow]:
    refuse_in_experiment("change a dataset")
    with transaction.atomic():
        hold_off_erasure()
        yield find_dataset(name, DatasetRow.objects.select_for_update())


def _add(dataset: DatasetRow, example: Example, **origin: Any) -> ExampleRow:
    adapter_of(dataset.agent).check_args(example.args)
    _require_room(number := dataset.examples.count() + 1)
    _require_free(dataset, example.name)
    values = dict(example) | {"name": example.name or _free_name(dataset, f"example-{number}")}
    return dataset.examples.create(**values, **origin)


def _in_order(
    dataset: DatasetRow, examples: Sequence[Example], known: Mapping[str, ExampleRow]
) -> Iterator[ExampleRow]:
    """Ids give the order of the next file, so an example keeps its id only as long as that order is this one."""
    last: float = 0
    for example in examples:
        row = ExampleRow(dataset=dataset, **dict(example))
        if earlier := known.get(row.name):
            row.run_id, row.created_at = earlier.run_id, earlier.created_at
        if earlier and earlier.id > last:
            row.id = last = earlier.id
        else:
            last = inf
        yield row


def _free_name(dataset: DatasetRow, stem: str) -> str:
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not dataset.examples.filter(name=name).exists())


def _require_free(dataset: DatasetRow, name: str | None) -> None:
    if name and dataset.examples.filter(name=name).exists():
        raise ConflictError(f"The dataset already has an example named {name!r}.")


def _require_room(examples: int) -> None:
    if examples > MAX_EXAMPLES:
        raise TooLargeError(f"A dataset may have {MAX_EXAMPLES:,} examples at most.")


def _counted() -> QuerySet[DatasetRow]:
    return DatasetRow.objects.annotate(size=Count("examples"))


def _dataset_record(row: Any) -> DatasetRecord:
    fields = {name: getattr(row, name) for name in ("name", "agent", "description", "created_at")}
    return DatasetRecord(**fields, examples=row.size)


def _record(row: ExampleRow) -> ExampleRecord:
    fields = {name: getattr(row, name) for name in ("id", *_VALUES, "run_id", "created_at")}
    return ExampleRecord(**fields, private=row.source_id is not None)
