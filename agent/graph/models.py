"""These rows are the whole truth about a run. Whatever DBOS holds can be rebuilt from them."""

import uuid
from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from agent.graph.encoding import ExactJSONField
from agent.graph.results import RunStatus


class Run(models.Model):
    """Every change to a run, its tasks or its subagents' runs is made under the lock of the root's row."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    agent = models.CharField(_("agent"), max_length=100)
    status = models.CharField(
        _("status"),
        max_length=16,
        default=RunStatus.RUNNING.value,
        choices=[(each.value, each.value.title()) for each in RunStatus],
    )
    args = ExactJSONField(default=list)
    metadata = ExactJSONField(default=dict)
    result = ExactJSONField(blank=True)
    error = models.TextField(_("error"), blank=True)
    error_code = models.CharField(max_length=64, blank=True)
    started_at = models.DateTimeField(_("started"), default=timezone.now)
    finished_at = models.DateTimeField(_("finished"), null=True, db_index=True)
    #: Set while the clock runs. While the run waits for a person, `time_left` holds what remains instead.
    deadline = models.DateTimeField(null=True, db_index=True)
    time_left = models.DurationField(null=True)
    waiting_since = models.DateTimeField(null=True)
    waited = models.DurationField(default=timedelta)
    #: From start to end, less the waits for people.
    latency_millis = models.BigIntegerField(null=True)
    steps = models.PositiveIntegerField(_("steps"), default=0)
    retained_chunks = models.PositiveIntegerField(null=True)
    first_sequence = models.PositiveIntegerField(default=1)
    last_sequence = models.PositiveIntegerField(default=0)
    #: For a subagent's run: the top of its family, the ids from there down to its parent, and who started it.
    root = models.ForeignKey("self", null=True, on_delete=models.CASCADE, related_name="descendants")
    ancestors = ExactJSONField(default=list)
    started_by = models.UUIDField(null=True)
    #: The key of the user on whose behalf it runs, as text, which stays if the user is deleted. Null for nobody.
    #: It is empty if somebody may have started it, and it is not known who.
    user_key = models.TextField(null=True)  # noqa: DJ001
    #: The `TokenScope`, as JSON, of the token that the user came with, if it limits them.
    user_scope = ExactJSONField(blank=True, default=None)
    #: How many runs that automations have started lead to it, itself included.
    automation_depth = models.PositiveIntegerField(default=0)
    #: False for a run from release 0.1.0, whose journals have no entries for tools.
    journals_tools = models.BooleanField(default=True)
    #: Set for the runs of an experiment. See `isolation`.
    experiment_id = models.UUIDField(null=True)
    sandbox_id = models.UUIDField(null=True)
    #: For a fork and the subagents that it took along: the run that it was made from, which may have been pruned.
    forked_from = models.UUIDField(null=True)
    #: The rest of a `results.Fork`, and under `approvers` the groups of each question whose answer it relies on.
    fork = ExactJSONField(blank=True, default=None)
    #: For a subagent that a fork took along: the id that it was started with, by which nodes still know it.
    original_id = models.UUIDField(null=True)
    #: Whether `after_finish` hooks hear of it, whether some have yet to, and the names of those that have.
    observed = models.BooleanField(default=True)
    unreported = models.BooleanField(default=False)
    reported_to = ExactJSONField(default=list)

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["-started_at"], name="dynmodel_run_recent"),
            models.Index(fields=["agent", "-started_at"], name="dynmodel_run_agent"),
            models.Index(fields=["finished_at"], condition=Q(unreported=True), name="dynmodel_run_unreported"),
            models.Index(
                fields=["experiment_id"], condition=Q(experiment_id__isnull=False), name="dynmodel_run_experiment"
            ),
            models.Index(fields=["sandbox_id"], condition=Q(sandbox_id__isnull=False), name="dynmodel_run_sandbox"),
            models.Index(fields=["forked_from"], condition=Q(forked_from__isnull=False), name="dynmodel_run_fork"),
        ]
        verbose_name = _("run")
        verbose_name_plural = _("runs")

    def __str__(self) -> str:
        return f"{self.agent} {str(self.id)[:8]}"

    @property
    def parent_id(self) -> uuid.UUID | None:
        return uuid.UUID(self.ancestors[-1]) if self.ancestors else None

    def is_queued(self, at_least: timedelta = timedelta(0)) -> bool:
        """Whether a step of the run or of its subagents has been due that long, and no worker is at work on any."""
        if self.status != RunStatus.RUNNING:
            return False
        below = Run.objects.filter(root=self.root_id or self.id, status=RunStatus.RUNNING).values_list(
            "id", "ancestors"
        )
        tasks = Task.objects.filter(
            run__in=[self.id, *(each for each, ancestors in below if str(self.id) in ancestors)]
        )
        due = Q(status=Task.Status.PENDING, due_at__lte=timezone.now() - at_least)
        statuses = tasks.filter(due | Q(status=Task.Status.RUNNING)).values_list("status", flat=True).distinct()
        return list(statuses) == [Task.Status.PENDING]


class RunStatistics(Run):
    """Gives the charts a place in the admin's menu."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("statistics")


class RunTag(models.Model):
    """One short item of a run's metadata, as text, to find the run by."""

    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="tags")
    key = models.TextField()
    value = models.TextField()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["key", "value"], name="dynmodel_run_tag")]

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


class RunOrigin(models.Model):
    """Names data that a run or its subagents have been given, and that not everybody may see. See `privacy`."""

    #: Always the top of the family.
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="origins", db_index=False)
    name = models.TextField(db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="dynmodel_run_origin")]

    def __str__(self) -> str:
        return self.name


class Task(models.Model):
    """One call of one node. Users know it as a step."""

    class Status(models.TextChoices):
        PENDING = "PENDING"
        RUNNING = "RUNNING"
        WAITING = "WAITING"
        WAITING_FOR_AGENT = "WAITING_FOR_AGENT"
        GATHERING = "GATHERING"
        DONE = "DONE"
        FAILED = "FAILED"
        CANCELLED = "CANCELLED"

    OPEN = (Status.PENDING, Status.RUNNING, Status.WAITING, Status.WAITING_FOR_AGENT, Status.GATHERING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="tasks", db_index=False)
    #: Counts the run's tasks as they are made.
    number = models.PositiveIntegerField()
    parent_id = models.UUIDField(null=True)
    node = models.CharField(_("node"), max_length=100)
    args = ExactJSONField()
    #: Its `emits`, and its `result` if it gave one.
    output = ExactJSONField(default=dict)
    status = models.CharField(max_length=20, choices=Status, default=Status.PENDING)
    #: The aggregation's task that waits for this one, and this one's place among the others that it waits for.
    gatherer_id = models.UUIDField(null=True)
    path = ExactJSONField(default=list)
    #: For an aggregation: whether `args` starts with the gathered value yet.
    gathered = models.BooleanField(null=True)
    awaited_run_id = models.UUIDField(null=True)
    #: In a fork: the finished step of the earlier run that this one is a copy of.
    taken_over_from = models.UUIDField(null=True)
    #: Whether a fork gave it other arguments than were emitted to it. A fork of that fork keeps this.
    is_edited = models.BooleanField(default=False)
    #: Counts the times that it was queued. With the id, it names the DBOS job.
    dispatch = models.PositiveIntegerField(default=0)
    #: The fence: only the attempt that holds this token may write.
    attempt = models.UUIDField(null=True)
    worker = models.CharField(max_length=64, blank=True)
    starts = models.PositiveIntegerField(default=0)
    crashes = models.PositiveIntegerField(default=0)
    #: One for each try that failed. A crash or a wait starts a new attempt, but not a new try.
    errors = ExactJSONField(default=list)
    #: What this try has streamed and traced so far, which a replay does not repeat.
    chunk_count = models.PositiveIntegerField(default=0)
    operation_count = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["status"], name="dynmodel_task_status"),
            models.Index(fields=["run", "status"], name="dynmodel_task_run"),
        ]

    def __str__(self) -> str:
        return f"{self.node} {self.id}"


class JournalEntry(models.Model):
    """Something that a node has done, so that running the node again does not do it twice."""

    class State(models.TextChoices):
        BEGUN = "BEGUN"
        DONE = "DONE"
        FAILED = "FAILED"

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="journal", db_index=False)
    position = models.PositiveIntegerField()
    #: The position of the `once` block that it happened in.
    block = models.PositiveIntegerField(null=True)
    action = models.TextField()
    #: Tells apart entries of one action that may be begun in any order.
    fingerprint = models.CharField(max_length=64, blank=True)
    overlapped = models.BooleanField(default=False)
    only_reads = models.BooleanField(default=False)
    #: How many tries had failed before it.
    failures = models.PositiveIntegerField()
    state = models.CharField(max_length=8, choices=State)
    value = ExactJSONField(blank=True)
    chunks = ExactJSONField(default=list)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["task", "position"], name="dynmodel_journal_position")]

    def __str__(self) -> str:
        return f"{self.position}. {self.action}"


class HumanInput(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="inputs")
    prompt = models.TextField(_("question"))
    asked_at = models.DateTimeField(_("asked"), default=timezone.now)
    expires_at = models.DateTimeField(_("expires"), null=True)
    closed_at = models.DateTimeField(null=True)
    #: Null if it was closed by its timeout, or by the end of its run.
    answer = models.TextField(null=True)  # noqa: DJ001
    answered_by = models.TextField(null=True)  # noqa: DJ001
    #: The answers to choose from, or null.
    options = ExactJSONField(blank=True, default=None)
    #: The JSON Schema of the answer, which is then JSON text, and its Pydantic model as `module:name`.
    schema = ExactJSONField(blank=True, default=None)
    schema_class = models.TextField(blank=True)
    #: The origin's name of the record that it is about.
    about = models.TextField(blank=True)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["expires_at"], condition=Q(closed_at=None), name="dynmodel_input_open")]
        verbose_name = _("pending question")
        verbose_name_plural = _("pending questions")

    def __str__(self) -> str:
        return Truncator(self.prompt).chars(80)


class InputGroup(models.Model):
    """A group whose members may answer a question."""

    request = models.ForeignKey(HumanInput, on_delete=models.CASCADE, related_name="groups")
    name = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class InboxQuestion(HumanInput):
    """Gives the questions for a user's groups a place in the admin's menu."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = _("question")
        verbose_name_plural = _("inbox")


class ChunkRow(models.Model):
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="chunks", db_index=False)
    sequence = models.PositiveIntegerField()
    occurred_at = models.DateTimeField()
    value = ExactJSONField(blank=True)
    node = models.CharField(max_length=100, null=True)  # noqa: DJ001
    step_id = models.UUIDField(null=True)
    #: Its place among the chunks of its task.
    index = models.PositiveIntegerField(null=True)
    reset_from = models.PositiveIntegerField(null=True)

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
    info = ExactJSONField()
    #: Copied from a model call's info, for the analytics.
    model_name = models.CharField(max_length=200, blank=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    total_tokens = models.BigIntegerField(default=0)
    failed = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.type


class StoreEntry(models.Model):
    store = models.CharField(_("store"), max_length=100)
    #: As canonical JSON.
    key = models.TextField(_("key"))
    value = ExactJSONField(_("value"), blank=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["store", "key"], name="dynmodel_store_key")]
        verbose_name = _("store entry")
        verbose_name_plural = _("store entries")

    def __str__(self) -> str:
        return f"{self.store} {self.key}"


class SandboxEntry(models.Model):
    """Something that the runs of an experiment have written, in place of the real thing. See `isolation`."""

    #: The run whose id is their `sandbox_id`.
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="+", db_index=False)
    #: A store's name, or one of the kinds of `agent.records.sandboxes`.
    kind = models.CharField(max_length=100)
    key = models.TextField()
    #: For a store, a list with the key's value, which is empty if the key is deleted.
    value = ExactJSONField(blank=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["run", "kind", "key"], name="dynmodel_sandbox_key")]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


class WorkerHeartbeat(models.Model):
    id = models.CharField(primary_key=True, max_length=64)
    seen_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.id
