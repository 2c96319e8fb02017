import datetime
import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import agent.graph.encoding


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("dynmodel_history", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ConversationSession",
            fields=[
                (
                    "conversation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="dynmodel_history.conversation",
                    ),
                ),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="EvaluationRow",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("key", models.CharField(max_length=64, unique=True)),
                ("evaluator", models.CharField(max_length=100, verbose_name="evaluator")),
                ("agent", models.CharField(max_length=100, verbose_name="agent")),
                ("run_id", models.UUIDField(db_index=True, verbose_name="run")),
                ("request_attributes", agent.graph.encoding.ExactJSONField(default=dict, verbose_name="started with")),
                ("state", agent.graph.encoding.ExactJSONField(default=list)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("PENDING", "Pending"),
                            ("VERDICT", "Verdict"),
                            ("INCONCLUSIVE", "Inconclusive"),
                            ("FAILED", "Failed"),
                        ],
                        default="PENDING",
                        max_length=16,
                        verbose_name="outcome",
                    ),
                ),
                ("passed", models.BooleanField(null=True, verbose_name="passed")),
                ("score", models.FloatField(null=True, verbose_name="score")),
                ("label", models.CharField(max_length=100, null=True, verbose_name="label")),
                ("explanation", models.TextField(null=True, verbose_name="explanation")),
                ("reason", models.TextField(null=True, verbose_name="reason")),
                ("attributes", agent.graph.encoding.ExactJSONField(default=dict, verbose_name="attributes")),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now, verbose_name="started"),
                ),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
            ],
            options={
                "verbose_name": "evaluation",
                "verbose_name_plural": "evaluations",
                "db_table": "dynmodel_agent_evaluation",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("agent", models.CharField(max_length=100, verbose_name="agent")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("RUNNING", "Running"),
                            ("WAITING", "Waiting"),
                            ("SUCCEEDED", "Succeeded"),
                            ("FAILED", "Failed"),
                            ("CANCELLED", "Cancelled"),
                        ],
                        default="RUNNING",
                        max_length=16,
                        verbose_name="status",
                    ),
                ),
                ("args", agent.graph.encoding.ExactJSONField(default=list)),
                ("metadata", agent.graph.encoding.ExactJSONField(default=dict)),
                ("result", agent.graph.encoding.ExactJSONField(blank=True)),
                ("error", models.TextField(blank=True, verbose_name="error")),
                ("error_code", models.CharField(blank=True, max_length=64)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="started")),
                ("finished_at", models.DateTimeField(db_index=True, null=True, verbose_name="finished")),
                ("deadline", models.DateTimeField(db_index=True, null=True)),
                ("time_left", models.DurationField(null=True)),
                ("waiting_since", models.DateTimeField(null=True)),
                ("waited", models.DurationField(default=datetime.timedelta)),
                ("latency_millis", models.BigIntegerField(null=True)),
                ("steps", models.PositiveIntegerField(default=0, verbose_name="steps")),
                ("retained_chunks", models.PositiveIntegerField(null=True)),
                ("first_sequence", models.PositiveIntegerField(default=1)),
                ("last_sequence", models.PositiveIntegerField(default=0)),
                ("ancestors", agent.graph.encoding.ExactJSONField(default=list)),
                ("started_by", models.UUIDField(null=True)),
                ("observed", models.BooleanField(default=True)),
                ("unreported", models.BooleanField(default=False)),
                ("reported_to", agent.graph.encoding.ExactJSONField(default=list)),
                (
                    "root",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="descendants",
                        to="dynmodel_agent.run",
                    ),
                ),
            ],
            options={
                "verbose_name": "run",
                "verbose_name_plural": "runs",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="WorkerHeartbeat",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                (
                    "session",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="dynmodel_agent.conversationsession",
                    ),
                ),
                ("run_id", models.UUIDField(verbose_name="run")),
                ("baseline_version_id", models.UUIDField(null=True, verbose_name="baseline version")),
                ("candidate_yaml", models.TextField(verbose_name="document")),
                ("created_date", models.DateTimeField(default=django.utils.timezone.now, verbose_name="created")),
            ],
            options={
                "verbose_name": "draft",
                "verbose_name_plural": "drafts",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ReviewRow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("prompt", models.TextField(verbose_name="question")),
                ("options", agent.graph.encoding.ExactJSONField(default=list)),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="asked")),
                ("expires_at", models.DateTimeField(verbose_name="expires")),
                ("is_open", models.BooleanField(default=True, verbose_name="open")),
                ("answer", models.TextField(null=True, verbose_name="answer")),
                ("author", models.TextField(null=True, verbose_name="answered by")),
                ("answered_at", models.DateTimeField(null=True, verbose_name="answered")),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reviews",
                        to="dynmodel_agent.evaluationrow",
                    ),
                ),
            ],
            options={
                "verbose_name": "review",
                "verbose_name_plural": "review queue",
                "db_table": "dynmodel_agent_review",
                "ordering": ["id"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="RunDocuments",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="dynmodel_agent.run",
                    ),
                ),
                ("baseline_version_id", models.UUIDField(null=True)),
                ("start", models.JSONField()),
                ("draft_yaml", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="evaluationrow",
            name="kept",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="dynmodel_agent.run"
            ),
        ),
        migrations.CreateModel(
            name="ChunkRow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sequence", models.PositiveIntegerField()),
                ("occurred_at", models.DateTimeField()),
                ("value", agent.graph.encoding.ExactJSONField(blank=True)),
                ("node", models.CharField(max_length=100, null=True)),
                ("step_id", models.UUIDField(null=True)),
                ("index", models.PositiveIntegerField(null=True)),
                ("reset_from", models.PositiveIntegerField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="dynmodel_agent.run",
                    ),
                ),
            ],
            options={
                "db_table": "dynmodel_agent_chunk",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="BuilderRun",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField()),
                ("text", models.TextField()),
                ("approval_mode", models.CharField(max_length=16)),
                ("baseline_version_id", models.UUIDField(null=True)),
                ("editor_yaml", models.TextField(null=True)),
                ("context", models.JSONField(default=dict)),
                ("document", models.JSONField(null=True)),
                ("plan", models.JSONField(null=True)),
                ("question", models.JSONField(null=True)),
                ("candidate_yaml", models.TextField(blank=True)),
                ("streamed_text", models.TextField(blank=True)),
                (
                    "actor",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="dynmodel_agent.conversationsession",
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="dynmodel_agent.run"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="RunStatistics",
            fields=[],
            options={
                "verbose_name": "statistics",
                "verbose_name_plural": "statistics",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("dynmodel_agent.run",),
        ),
        migrations.CreateModel(
            name="RunTag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                ("value", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tags", to="dynmodel_agent.run"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="StoreEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("store", models.CharField(max_length=100, verbose_name="store")),
                ("key", models.TextField(verbose_name="key")),
                ("value", agent.graph.encoding.ExactJSONField(blank=True, verbose_name="value")),
            ],
            options={
                "verbose_name": "store entry",
                "verbose_name_plural": "store entries",
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("store", "key"), name="dynmodel_store_key")],
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField()),
                ("parent_id", models.UUIDField(null=True)),
                ("node", models.CharField(max_length=100, verbose_name="node")),
                ("args", agent.graph.encoding.ExactJSONField()),
                ("output", agent.graph.encoding.ExactJSONField(default=dict)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("PENDING", "Pending"),
                            ("RUNNING", "Running"),
                            ("WAITING", "Waiting"),
                            ("WAITING_FOR_AGENT", "Waiting For Agent"),
                            ("GATHERING", "Gathering"),
                            ("DONE", "Done"),
                            ("FAILED", "Failed"),
                            ("CANCELLED", "Cancelled"),
                        ],
                        default="PENDING",
                        max_length=20,
                    ),
                ),
                ("gatherer_id", models.UUIDField(null=True)),
                ("path", agent.graph.encoding.ExactJSONField(default=list)),
                ("gathered", models.BooleanField(null=True)),
                ("awaited_run_id", models.UUIDField(null=True)),
                ("dispatch", models.PositiveIntegerField(default=0)),
                ("attempt", models.UUIDField(null=True)),
                ("worker", models.CharField(blank=True, max_length=64)),
                ("starts", models.PositiveIntegerField(default=0)),
                ("crashes", models.PositiveIntegerField(default=0)),
                ("errors", agent.graph.encoding.ExactJSONField(default=list)),
                ("chunk_count", models.PositiveIntegerField(default=0)),
                ("operation_count", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tasks",
                        to="dynmodel_agent.run",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="NestedOperation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("type", models.CharField(max_length=16)),
                ("start_time_millis", models.BigIntegerField()),
                ("finish_time_millis", models.BigIntegerField()),
                ("info", agent.graph.encoding.ExactJSONField()),
                ("model_name", models.CharField(blank=True, max_length=200)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("total_tokens", models.BigIntegerField(default=0)),
                ("failed", models.BooleanField(default=False)),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="nested_operations",
                        to="dynmodel_agent.task",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="JournalEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveIntegerField()),
                ("block", models.PositiveIntegerField(null=True)),
                ("action", models.TextField()),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("overlapped", models.BooleanField(default=False)),
                ("only_reads", models.BooleanField(default=False)),
                ("failures", models.PositiveIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[("BEGUN", "Begun"), ("DONE", "Done"), ("FAILED", "Failed")], max_length=8
                    ),
                ),
                ("value", agent.graph.encoding.ExactJSONField(blank=True)),
                ("chunks", agent.graph.encoding.ExactJSONField(default=list)),
                (
                    "task",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="journal",
                        to="dynmodel_agent.task",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="HumanInput",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("prompt", models.TextField(verbose_name="question")),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="asked")),
                ("expires_at", models.DateTimeField(null=True, verbose_name="expires")),
                ("closed_at", models.DateTimeField(null=True)),
                ("answer", models.TextField(null=True)),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="inputs", to="dynmodel_agent.task"
                    ),
                ),
            ],
            options={
                "verbose_name": "pending question",
                "verbose_name_plural": "pending questions",
                "default_permissions": (),
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["-started_at"], name="dynmodel_run_recent"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["agent", "-started_at"], name="dynmodel_run_agent"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("unreported", True)), fields=["finished_at"], name="dynmodel_run_unreported"
            ),
        ),
        migrations.AddConstraint(
            model_name="chunkrow",
            constraint=models.UniqueConstraint(fields=("run", "sequence"), name="dynmodel_chunk_sequence"),
        ),
        migrations.AddConstraint(
            model_name="builderrun",
            constraint=models.UniqueConstraint(fields=("session", "number"), name="dynmodel_builder_run_number"),
        ),
        migrations.AddIndex(
            model_name="runtag",
            index=models.Index(fields=["key", "value"], name="dynmodel_run_tag"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["status"], name="dynmodel_task_status"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["run", "status"], name="dynmodel_task_run"),
        ),
        migrations.AddConstraint(
            model_name="journalentry",
            constraint=models.UniqueConstraint(fields=("task", "position"), name="dynmodel_journal_position"),
        ),
        migrations.AddIndex(
            model_name="humaninput",
            index=models.Index(
                condition=models.Q(("closed_at", None)), fields=["expires_at"], name="dynmodel_input_open"
            ),
        ),
    ]
