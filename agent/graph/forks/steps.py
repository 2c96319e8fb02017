"""Copies the steps that a fork keeps, with their answers and what their journals must still spare them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar
from uuid import UUID, uuid4

from django.db.models import Model, Q, QuerySet

from agent.graph.engine.ledger import Ledger
from agent.graph.forks.plan import Plan
from agent.graph.models import HumanInput, InputGroup, JournalEntry, NestedOperation, Run, Task
from agent.graph.replay.journal import ASKING, RECORDS, STARTING, reopen_failures
from agent.graph.results import NestedOpType

M = TypeVar("M", bound=Model)

#: As an entry's `failures` it belongs to no try of the fork, so the node may use it and need not come to it.
_EARLIER_RUN = 1_000_000
_BATCH = 100


class StepCopier:
    def __init__(self, source: Run, ledger: Ledger, plan: Plan) -> None:
        self._source, self._ledger, self._plan = source, ledger, plan
        #: The fork's steps by those of the source.
        self.ids = {key: uuid4() for key in plan.kept}
        #: For each answer that is kept, the groups that its question was put to.
        self.approvers: set[tuple[str, ...]] = set()
        #: The step that started each subagent which is kept, by the id that nodes know it by.
        self.starters: dict[str, UUID] = {}

    def copy(self, edited_args: list[Any] | None, *, keeps_writes: bool) -> None:
        """And queues the steps that can run. The arguments are for the restarted one, as is `keeps_writes`."""
        _insert(Task, self._tasks(edited_args))
        requests = self._copy_answers()
        _insert(JournalEntry, self._entries(requests, keeps_writes=keeps_writes))
        due = self._ledger.run.tasks.filter(status=Task.Status.PENDING)
        for task_id in list(due.order_by("number").values_list("id", flat=True)):
            task = due.get(id=task_id)
            if task.starts:
                reopen_failures(task)
            self._ledger.dispatch(task)

    def copy_operations(self, subagents: Mapping[UUID, UUID]) -> None:
        """Only answers and subagents. Model calls stay in the source's trace, or their tokens would count twice."""

        def copies() -> Iterator[NestedOperation]:
            kinds = NestedOpType.HUMAN_INPUT, NestedOpType.AGENT_CALL
            renamed = {str(old): str(new) for old, new in subagents.items()}
            for row in self._of_source(NestedOperation.objects.filter(type__in=kinds)).order_by("id").iterator(_BATCH):
                if row.type == NestedOpType.AGENT_CALL:
                    if str(row.info.get("run_id")) not in renamed:
                        continue
                    row.info["run_id"] = renamed[row.info["run_id"]]
                elif not (self._keeps_answers(row.task_id) and "answer" in row.info):
                    continue
                row.pk, row.task_id = None, self.ids[row.task_id]
                yield row

        _insert(NestedOperation, copies())

    def _of_source(self, rows: QuerySet[M]) -> QuerySet[M]:
        return rows.filter(task__run=self._source)

    def _keeps_answers(self, task_id: UUID) -> bool:
        return task_id in self._plan.taken_over or task_id in self._plan.resumed

    def _tasks(self, edited_args: list[Any] | None) -> Iterator[Task]:
        plan, ids = self._plan, self.ids
        for old in (each for each in self._source.tasks.order_by("number").iterator(_BATCH) if each.id in ids):
            task = self._ledger.new_task(old.node, old.args, id=ids[old.id], path=old.path, gathered=old.gathered)
            task.parent_id = old.parent_id and ids[old.parent_id]
            task.gatherer_id = old.gatherer_id and ids[old.gatherer_id]
            task.is_edited = old.is_edited and old.id not in plan.gathering
            if old.id in plan.taken_over:
                task.status, task.output, task.taken_over_from = Task.Status.DONE, old.output, old.id
                task.started_at, task.finished_at = old.started_at, old.finished_at
            elif old.id in plan.gathering:
                task.status, task.gathered = Task.Status.GATHERING, False
                # What the opener returned comes after the gathered value, if the node took it.
                task.args = (old.args[1:] or [None]) if old.gathered else old.args
            else:
                # A step that has started before reads its journal.
                task.starts = min(old.starts, 1)
                if old.id in plan.restarted and edited_args is not None:
                    task.args, task.gathered = edited_args, None if old.gathered is None else True
                    task.is_edited = True
            yield task

    def _copy_answers(self) -> dict[str, str]:
        """Returns the new ids by the old. A question that nobody answered is asked again."""
        ids: dict[str, str] = {}
        groups: list[InputGroup] = []

        def copies() -> Iterator[HumanInput]:
            answered = self._of_source(HumanInput.objects.exclude(answer=None)).prefetch_related("groups")
            for request in (each for each in answered.iterator(_BATCH) if self._keeps_answers(each.task_id)):
                names, old_id = tuple(sorted(each.name for each in request.groups.all())), request.id
                request.id, request.task_id = uuid4(), self.ids[request.task_id]
                ids[str(old_id)] = str(request.id)
                self.approvers.add(names)
                groups.extend(InputGroup(request_id=request.id, name=name) for name in names)
                yield request

        _insert(HumanInput, copies())
        _insert(InputGroup, groups)
        return ids

    def _entries(self, requests: Mapping[str, str], *, keeps_writes: bool) -> Iterator[JournalEntry]:
        plan = self._plan
        needed = Q(action__startswith=STARTING) | ~Q(task__status=Task.Status.DONE)
        if self._source.error_code == "STEP_LIMIT":
            needed = Q()
        for entry in self._of_source(JournalEntry.objects.filter(needed)).iterator(_BATCH):
            is_done = entry.state == JournalEntry.State.DONE
            starts_agent = is_done and entry.action.startswith(STARTING)
            if entry.task_id in plan.restarted:
                # Other arguments may change all that it does. Only a write of the very same values is known again.
                is_write = entry.action.startswith(RECORDS) and not entry.only_reads and entry.block is None
                if not (keeps_writes and is_done and is_write):
                    continue
            elif not (entry.task_id in plan.resumed or (starts_agent and entry.task_id in plan.taken_over)):
                continue
            if is_done and entry.action.startswith(ASKING):
                if entry.value not in requests:
                    continue
                entry.value = requests[entry.value]
            if starts_agent:
                self.starters[entry.value] = entry.task_id
            entry.pk, entry.task_id, entry.failures = None, self.ids[entry.task_id], _EARLIER_RUN
            yield entry


def _insert(model: type[M], rows: Iterable[M]) -> None:
    """A few at a time, since each may hold megabytes."""
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        model._default_manager.bulk_create(batch)
