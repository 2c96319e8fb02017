"""Starts a fork, with the subagents that its kept steps had started."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from agent.graph import registry
from agent.graph.encoding import as_json
from agent.graph.engine.ledger import PARENT_ENDED, Ledger, open_ledger
from agent.graph.engine.starting import create_run
from agent.graph.errors import ForkRefusedError
from agent.graph.forks.plan import Plan, plan_fork
from agent.graph.forks.steps import StepCopier
from agent.graph.models import HumanInput, Run, RunOrigin, Task
from agent.graph.privacy import ERASED, FOR_SUPERUSERS, note_origins, require_readable
from agent.graph.queries import failure_of
from agent.graph.results import RunStatus
from agent.graph.users import current_run, user_columns
from dynmodel.errors import InvalidArgumentError, PermissionDeniedError

#: For each question, the groups that it was put to.
Approvers = set[tuple[str, ...]]


def obstacle(run: Run) -> str | None:
    """Why none of the run's steps can be forked."""
    top = Run.objects.values_list("agent", flat=True).get(id=run.root_id) if run.root_id else run.agent
    if registry.is_managed(run.agent) or registry.is_managed(top):
        return "This run belongs to a managed agent, which starts its runs itself."
    if run.agent not in registry.agents:
        return f"The agent {run.agent!r} no longer exists."
    if run.experiment_id:
        return "This run is an experiment's, so what its steps wrote was never real. Run the experiment again."
    if run.error == ERASED:
        return ERASED
    return None


def fork_run(run_id: UUID, step_id: UUID, args: Sequence[Any] | None, user: Any) -> UUID:
    """Within a transaction. The source's lock keeps it from changing meanwhile, and makes two forks take turns."""
    registry.record_source.hold_off_erasure()
    with open_ledger(run_id) as locked:
        source = locked.run
        if user is not None:
            require_readable(user, source.id)
        if cause := obstacle(source):
            raise ForkRefusedError(cause)
        if (step := source.tasks.filter(id=step_id).first()) is None:
            raise InvalidArgumentError.for_fields({"step_id": ["This run has no such step."]})
        return _Fork(source, user).start(step, _edited_args(source, step, args))


def _edited_args(source: Run, step: Task, args: Sequence[Any] | None) -> list[Any] | None:
    """None if they are those that the step had."""
    if (node := registry.agents[source.agent].nodes.get(step.node)) is None:
        raise ForkRefusedError(f"The node {step.node!r} no longer exists.")
    if not isinstance(args, list | tuple | None):
        raise InvalidArgumentError.for_fields({"args": ["Expected a list."]})
    # An aggregation that has gathered nothing yet has no arguments to keep.
    had = None if step.gathered is False else step.args
    given: list[Any] | None = had if args is None else as_json(args)
    if given is not None:
        node.parameters.parse(given)
    return None if json.dumps(given, sort_keys=True) == json.dumps(had, sort_keys=True) else given


class _Fork:
    def __init__(self, source: Run, user: Any) -> None:
        self._source, self._user = source, user
        self._family = Run.objects.filter(Q(id=source.root_id or source.id) | Q(root=source.root_id or source.id))
        self._approvers: Approvers = set()

    def start(self, step: Task, edited_args: list[Any] | None) -> UUID:
        source, user, agent = self._source, self._user, registry.agents[self._source.agent]
        plan = plan_fork(agent, source, step, is_edited=edited_args is not None)
        only_finishes = source.status == RunStatus.FAILED and not plan.restarted
        real_forks = Run.objects.filter(forked_from__in=self._family.values("id"), experiment_id=None)
        only_finishes = only_finishes and not real_forks.exists()
        columns: dict[str, Any] = {}
        if user is not None:
            columns = user_columns(user)
        elif current_run.get() is None:
            columns = {"user_key": source.user_key, "user_scope": source.user_scope}
        if edited_args is not None and step.parent_id is None:
            columns["args"] = edited_args
        ledger = self._create(source, {}, **columns)
        names = list(RunOrigin.objects.filter(run=source.root_id or source.id).values_list("name", flat=True))
        # What another user was given is no more the forker's to read than the source is.
        note_origins(
            ledger.run, [*names, FOR_SUPERUSERS] if names and ledger.run.user_key != source.user_key else names
        )
        self._go_on(source, ledger, plan, edited_args, keeps_writes=step.status != Task.Status.DONE)
        if user is not None and not only_finishes:
            self._require_approver()
        ledger.run.fork = {
            "step_id": str(step.id),
            "node": step.node,
            "forked_by": user.get_username() if user is not None and user.pk is not None else None,
            "edited": ledger.run.tasks.filter(is_edited=True).exists(),
            "approvers": sorted(self._approvers),
        }
        ledger.save()
        return ledger.run.id

    def _require_approver(self) -> None:
        """An approval covers what it was given for, once. To use it for more takes one who could have given it."""
        own = set(self._user.groups.values_list("name", flat=True)) if self._user.pk is not None else set()
        for groups in sorted(self._approvers):
            if groups and not self._user.is_superuser and own.isdisjoint(groups):
                raise PermissionDeniedError(
                    f"This fork would use an answer from {' or '.join(groups)} for more than it was given for. "
                    "Fork from the step that asked, or have one of them make the fork."
                )

    def _create(self, source: Run, family: dict[UUID, Ledger], **columns: Any) -> Ledger:
        kept = {name: getattr(source, name) for name in ("retained_chunks", "automation_depth", "journals_tools")}
        agent, args = registry.agents[source.agent], columns.pop("args", source.args)
        ledger = create_run(agent, args, source.metadata, family, forked_from=source.id, **kept, **columns)
        ledger.run.observed &= source.observed
        return ledger

    def _go_on(
        self, source: Run, ledger: Ledger, plan: Plan, edited_args: list[Any] | None = None, keeps_writes: bool = False
    ) -> None:
        ledger.begin(ledger.agent.timeout)
        steps = StepCopier(source, ledger, plan)
        steps.copy(edited_args, keeps_writes=keeps_writes)
        self._approvers |= steps.approvers
        steps.copy_operations(self._copy_subagents(source, ledger, plan, steps))
        ledger.settle()

    def _copy_subagents(self, source: Run, ledger: Ledger, plan: Plan, steps: StepCopier) -> dict[UUID, UUID]:
        """Returns the copies' ids by those of the source's subagents."""
        parent, copies = ledger.run, {}
        failed = source.tasks.filter(status=Task.Status.FAILED).values_list("errors", flat=True)
        causes = {errors[-1]["message"] for errors in failed if errors}
        for child in self._family.filter(started_by__in=source.tasks.values("id")).iterator(100):
            if (starter := steps.starters.get(str(child.original_id or child.id))) is None:
                continue
            if child.finished_at is None:
                raise ForkRefusedError(
                    f"The subagent {child.agent!r} is still at work, and the fork would repeat it. "
                    "Cancel it, or wait for it."
                )
            columns = {
                "root_id": parent.root_id or parent.id,
                "ancestors": [*parent.ancestors, str(parent.id)],
                "started_by": steps.ids[starter],
                "original_id": child.original_id or child.id,
                **{name: getattr(parent, name) for name in ("user_key", "user_scope", "experiment_id", "sandbox_id")},
            }
            if child.status == RunStatus.FAILED:
                goes_on = starter in plan.resumed or str(failure_of(child)) in causes
            else:
                goes_on = child.error == PARENT_ENDED
            if goes_on and child.steps and child.agent in registry.agents:
                copy = self._create(child, ledger.family, **columns)
                self._go_on(child, copy, plan_fork(copy.agent, child))
                copies[child.id] = copy.run.id
            else:
                copies[child.id] = self._keep_outcome(child, columns).id
        return copies

    def _keep_outcome(self, child: Run, columns: dict[str, Any]) -> Run:
        """A run with no steps, which only gives a node that asks for it the same result or failure."""
        approvers = self._approvers_below[child.id]
        self._approvers |= approvers
        kept = {name: getattr(child, name) for name in ("agent", "status", "args", "result", "error", "error_code")}
        fork = {"approvers": sorted(approvers)}
        return Run.objects.create(
            forked_from=child.id, fork=fork, observed=False, finished_at=timezone.now(), **kept, **columns
        )

    @cached_property
    def _approvers_below(self) -> dict[UUID, Approvers]:
        """By run of the source's family: those of its own answers, and of its subagents'."""
        own, below = defaultdict[UUID, Approvers](set), defaultdict[UUID, Approvers](set)
        groups = defaultdict[tuple[UUID, UUID], list[str]](list)
        answered = HumanInput.objects.filter(task__run__in=self._family).exclude(answer=None)
        for run_id, request_id, name in answered.values_list("task__run", "id", "groups__name"):
            groups[run_id, request_id] += [name] if name else []
        for (run_id, _), names in groups.items():
            own[run_id].add(tuple(sorted(names)))
        for run_id, ancestors, fork in self._family.values_list("id", "ancestors", "fork"):
            for each in (run_id, *map(UUID, ancestors)):
                below[each] |= own[run_id] | set(map(tuple, fork["approvers"] if fork else ()))
        return below
