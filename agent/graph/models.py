"""These rows are the whole truth about a run. Whatever DBOS holds can be rebuilt from them."""

import uuid

from django.db import models
from django.utils import timezone

from agent.graph.values import RunStatus


class Run(models.Model):
    """Every change to a run or its tasks is made under this row's lock."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    agent = models.CharField(max_length=100)
    status = models.CharField(max_length=16, default=RunStatus.RUNNING.value)
    metadata = models.JSONField(default=dict)
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)
    error_code = models.CharField(max_length=64, blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    #: Set while the clock runs. While the run waits for a person, `time_left` holds what remains instead.
    deadline = models.DateTimeField(null=True, db_index=True)
    time_left = models.DurationField(null=True)
    steps = models.PositiveIntegerField(default=0)
    retained_chunks = models.PositiveIntegerField(null=True)
    first_sequence = models.PositiveIntegerField(default=1)
    last_sequence = models.PositiveIntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.agent} {self.id}"


class Task(models.Model):
    """One call of one node."""

    class Status(models.TextChoices):
        PENDING = "PENDING"
        RUNNING = "RUNNING"
        WAITING = "WAITING"
        DONE = "DONE"
        FAILED = "FAILED"
        CANCELLED = "CANCELLED"

    OPEN = (Status.PENDING, Status.RUNNING, Status.WAITING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="tasks")
    node = models.CharField(max_length=100)
    args = models.JSONField()
    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING)
    #: Counts the times that it was queued. With the id, it names the DBOS job.
    dispatch = models.PositiveIntegerField(default=0)
    #: The fence: only the attempt that holds this token may write.
    attempt = models.UUIDField(null=True)
    worker = models.CharField(max_length=64, blank=True)
    queued_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["status"], name="dynmodel_task_status")]

    def __str__(self) -> str:
        return f"{self.node} {self.id}"


class JournalEntry(models.Model):
    """Something that a node has done, so that running the node again does not do it twice."""

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="journal", db_index=False)
    position = models.PositiveIntegerField()
    action = models.TextField()
    value = models.JSONField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["task", "position"], name="dynmodel_journal_position")]

    def __str__(self) -> str:
        return f"{self.position}. {self.action}"


class HumanInput(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="inputs")
    prompt = models.TextField()
    answer = models.TextField(blank=True)
    asked_at = models.DateTimeField(default=timezone.now)
    answered_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.prompt


class ChunkRow(models.Model):
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="chunks", db_index=False)
    sequence = models.PositiveIntegerField()
    occurred_at = models.DateTimeField()
    value = models.JSONField(null=True)

    class Meta:
        db_table = "dynmodel_agent_chunk"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["run", "sequence"], name="dynmodel_chunk_sequence")]

    def __str__(self) -> str:
        return f"Chunk {self.sequence}"


class NestedOperation(models.Model):
    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="nested_operations")
    type = models.CharField(max_length=16)
    start_time_millis = models.BigIntegerField()
    finish_time_millis = models.BigIntegerField()
    info = models.JSONField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.type


class WorkerHeartbeat(models.Model):
    id = models.CharField(primary_key=True, max_length=64)
    seen_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.id
