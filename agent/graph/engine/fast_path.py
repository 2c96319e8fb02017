"""The two commonest changes to a run, each as one statement on PostgreSQL, under the ledger's lock and fence.

They serve the plain case only. Where it does not hold they change nothing, and the caller goes through the ledger.
"""

from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.utils import timezone

from agent.graph.definition import Agent
from agent.graph.models import Run, Task

_FIELDS = [field for field in Task._meta.fields if field.name != "number"]
_CLAIM = f"""
    WITH locked AS (
        SELECT FROM {Run._meta.db_table}
        WHERE id = (SELECT run_id FROM {Task._meta.db_table} WHERE id = %(task)s)
        AND root_id IS NULL AND status = 'RUNNING' AND (deadline > %(now)s) IS NOT FALSE
        FOR NO KEY UPDATE
    )
    UPDATE {Task._meta.db_table} SET status = 'RUNNING', attempt = %(attempt)s, worker = %(worker)s,
        starts = starts + 1, started_at = coalesce(started_at, %(now)s)
    WHERE id = %(task)s AND status = 'PENDING' AND EXISTS (SELECT FROM locked) RETURNING *
"""
_HAND_OVER = f"""
    WITH locked AS (
        SELECT FROM {Run._meta.db_table}
        WHERE id = %(run)s AND status = 'RUNNING' AND steps < %(limit)s AND (deadline > %(due_at)s) IS NOT FALSE
        FOR NO KEY UPDATE
    ), done AS (
        UPDATE {Task._meta.db_table} SET status = 'DONE', attempt = NULL, finished_at = %(due_at)s, output = %(emitted)s
        WHERE id = %(parent_id)s AND attempt = %(attempt)s AND EXISTS (SELECT FROM locked) RETURNING id
    ), counted AS (
        UPDATE {Run._meta.db_table} SET steps = steps + 1
        WHERE id = %(run)s AND EXISTS (SELECT FROM done) RETURNING steps
    )
    INSERT INTO {Task._meta.db_table} (number, {", ".join(f'"{field.column}"' for field in _FIELDS)})
    SELECT steps, {", ".join(f"%({field.name})s" for field in _FIELDS)} FROM counted RETURNING number
"""


def claim(task_id: UUID, worker: str, attempt: UUID) -> Task | None:
    """As `Ledger.claim`."""
    if connections[DEFAULT_DB_ALIAS].vendor != "postgresql":
        return None
    values = {"task": task_id, "worker": worker, "attempt": attempt, "now": timezone.now()}
    if task := next(iter(Task.objects.raw(_CLAIM, values)), None):
        task.run = Run.objects.get(id=task.run_id)
    return task


def hand_over(agent: Agent, task: Task, output: dict[str, Any]) -> Task | None:
    """As `flow.complete` and `Ledger.claim`, for a node that has emitted to one other."""
    database, emits = connections[DEFAULT_DB_ALIAS], output["emits"]
    if database.vendor != "postgresql" or task.run.root_id or "result" in output or len(emits) != 1:
        return None
    if agent.aggregation_of(task.node) or agent.nodes[emits[0]["node"]].opener:
        return None
    now = timezone.now()
    following = Task(
        run=task.run,
        node=emits[0]["node"],
        args=emits[0]["args"],
        parent_id=task.id,
        gatherer_id=task.gatherer_id,
        path=task.path,
        status=Task.Status.RUNNING,
        attempt=task.attempt,
        worker=task.worker,
        starts=1,
        due_at=now,
        started_at=now,
    )
    values = {field.name: field.get_db_prep_save(getattr(following, field.attname), database) for field in _FIELDS}
    values |= {"limit": agent.max_steps, "emitted": Task._meta.get_field("output").get_db_prep_save(output, database)}
    with database.cursor() as cursor:
        cursor.execute(_HAND_OVER, values)
        if (row := cursor.fetchone()) is None:
            return None
    following.number, following._state.adding, following._state.db = row[0], False, DEFAULT_DB_ALIAS
    return following
