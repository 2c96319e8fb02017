from typing import Any

import django.db.models.deletion
from django.db import migrations, models
from django.db.models.functions import Coalesce

import agent.graph.encoding


def mark_earlier_runs(apps: Any, schema_editor: Any) -> None:
    """Nobody noted who started them, so they must not pass for runs that nothing restricts."""
    Run = apps.get_model("dynmodel_agent", "Run")
    runs = Run.objects.using(schema_editor.connection.alias)
    runs.update(journals_tools=False, user_key=Coalesce("user_key", models.Value(""), output_field=models.TextField()))


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel_agent", "0003_deliveries"),
    ]

    operations = [
        migrations.CreateModel(
            name="InboxQuestion",
            fields=[],
            options={
                "verbose_name": "question",
                "verbose_name_plural": "inbox",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("dynmodel_agent.humaninput",),
        ),
        migrations.AddField(
            model_name="delivery",
            name="actor_scope",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="humaninput",
            name="about",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="humaninput",
            name="answered_by",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="humaninput",
            name="options",
            field=agent.graph.encoding.ExactJSONField(blank=True, default=None),
        ),
        migrations.AddField(
            model_name="humaninput",
            name="schema",
            field=agent.graph.encoding.ExactJSONField(blank=True, default=None),
        ),
        migrations.AddField(
            model_name="humaninput",
            name="schema_class",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="run",
            name="journals_tools",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="run",
            name="user_scope",
            field=agent.graph.encoding.ExactJSONField(blank=True, default=None),
        ),
        migrations.CreateModel(
            name="InputGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="groups",
                        to="dynmodel_agent.humaninput",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="RunOrigin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(db_index=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="origins",
                        to="dynmodel_agent.run",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("run", "name"), name="dynmodel_run_origin")],
            },
        ),
        migrations.RunPython(mark_earlier_runs, migrations.RunPython.noop),
    ]
