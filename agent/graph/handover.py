"""The commonest step of all, from a node to the one node that it has emitted to, as one statement on PostgreSQL.

It does what `flow.complete` and `Ledger.claim` do in seven, under the same lock and the same fence.
"""

from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.utils import timezone

from agent.graph.definition import Agent
from agent.graph.models import Run, Task

_FIELDS = [field for field in Task._meta.fields if field.name != "number"]
_STATEMENT = f"""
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


def hand_over(agent: Agent, task: Task, output: dict[str, Any]) -> Task | None:
    """The next task, claimed by the same attempt. None if the step is any other kind, and then nothing has changed."""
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
        cursor.execute(_STATEMENT, values)
        if (row := cursor.fetchone()) is None:
            return None
    following.number, following._state.adding, following._state.db = row[0], False, DEFAULT_DB_ALIAS
    return following
