"""Carries out the steps of the automations that are due, and of those that they set off in turn."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, replace
from typing import Any

from dynmodel.errors import DynmodelError, NotFoundError
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.automations.events import Due, Entry, Events, RecordKey
from dynmodel.records.automations.firings import Outside, new_firing, store_firings
from dynmodel.records.automations.models import Firing
from dynmodel.records.automations.programs import CompiledStep, evaluate
from dynmodel.records.automations.refusals import endless, refused
from dynmodel.records.constraints import InvalidRecordError
from dynmodel.records.models import AUTOMATION_SOURCE
from dynmodel.records.rules.locked import RecordLockedError
from dynmodel.records.saving import Inputs, RecordWriter
from dynmodel.records.transactions import WriteTransaction

#: How many automations may follow one from another, and how many all told from one that a write has set off.
MAX_DEPTH = 10
MAX_FOLLOWERS = 1000


@dataclass(frozen=True)
class _Link:
    due: Due
    #: Where the record's entries that belong to this firing begin.
    start: int
    depth: int
    #: Tells apart the chains that one write has started.
    origin: int


class Chain:
    """For one action. Its methods return the records that a `set` has changed, or raise AutomationRefusedError.

    The steps have the document's rights, and keep the actor of the write.
    """

    def __init__(self, write: WriteTransaction) -> None:
        self._write, self._access = write, Access(unrestricted(), write.state)
        self._waiting = deque[_Link]()
        self._history: dict[RecordKey, list[Entry]] = defaultdict(list)
        self._followers = Counter[int]()
        self._changed: set[RecordKey] = set()

    def follow(self, events: Events) -> set[RecordKey]:
        self._queue(events, None)
        return self._run()

    def start(self, due: Due) -> set[RecordKey]:
        """For a button or a schedule, whose record the caller has locked."""
        self._waiting.append(_Link(due, 0, 1, 0))
        return self._run()

    def _run(self) -> set[RecordKey]:
        firings: list[Firing] = []
        while self._waiting:
            link, events = self._waiting.popleft(), Events()
            self._write.events.append(events)
            try:
                outside = self._take_steps(link.due)
            finally:
                self._write.events.pop()
            self._queue(events, link)
            firings.append(new_firing(link.due, self._history[link.due.record][link.start :], outside))
        if self._write.sandbox is None:
            store_firings(firings)
        return self._changed

    def _queue(self, events: Events, cause: _Link | None) -> None:
        starts = {entry.record: len(self._history[entry.record]) for entry in events.entries}
        for entry in events.entries:
            self._history[entry.record].append(entry)
        for number, due in enumerate(events.due()):
            known = len(self._history[due.record])
            start = starts.get(due.record, known) if due.results is None else known - 1
            if cause is None:
                self._waiting.append(_Link(due, start, 1, number))
            # Its own `set` is a part of the save that it has fired for.
            elif (due.compiled, due.key) != (cause.due.compiled, cause.due.key):
                self._followers[cause.origin] += 1
                if cause.depth >= MAX_DEPTH or self._followers[cause.origin] > MAX_FOLLOWERS:
                    raise endless(due, MAX_DEPTH, MAX_FOLLOWERS)
                self._waiting.append(_Link(due, start, cause.depth + 1, cause.origin))

    def _take_steps(self, due: Due) -> Outside:
        outside = Outside()
        for position, step in enumerate(due.compiled.steps):
            results = self._results(due, position, step)
            if step.step.kind not in ("set", "create"):
                outside.add(position, step, results)
                continue
            try:
                self._store(due, step, _inputs(due, step, results))
            except (InvalidRecordError, RecordLockedError, NotFoundError) as error:
                raise self._refusal(due, step, error) from None
        return outside

    def _results(self, due: Due, position: int, step: CompiledStep) -> list[Any]:
        if due.results is not None:
            return due.results[position]
        if not step.programs:
            return []
        found = evaluate(due.compiled.entity_class, {due.key: due.givens}, step.programs)
        if due.key not in found:
            raise self._refusal(due, step, NotFoundError("Its record has been deleted."))
        return found[due.key]

    def _store(self, due: Due, step: CompiledStep, inputs: Inputs) -> None:
        is_set = step.step.kind == "set"
        write = replace(
            due.write, access=self._access, source=AUTOMATION_SOURCE, passes_locks=is_set, undoes=None, opened={}
        )
        writer = RecordWriter(write, step.target)
        if not is_set:
            writer.create(inputs)
            return
        record = writer.lock(due.key)
        if writer.update(record, inputs, check=False):
            # A `set` changes no `many`, and host code may be about to give a new record its required links.
            writer.check(record, links=False)
            self._changed.add(due.record)

    def _refusal(self, due: Due, step: CompiledStep, error: DynmodelError) -> DynmodelError:
        return refused(due, step.target, error, self._write.access)


def _inputs(due: Due, step: CompiledStep, results: list[Any]) -> Inputs:
    inputs = {}
    for name, value in zip(step.values, results, strict=True):
        each = step.target.fields[name]
        if each.attribute.type == "enum":
            inputs[each] = step.target.layout.shape(each.attribute).dump(value)
        else:
            inputs[each] = None if each.attribute.to and value in due.gone.get(each.attribute.to, ()) else value
    return inputs
