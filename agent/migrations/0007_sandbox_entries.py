import django.db.models.deletion
from django.db import migrations, models

import agent.graph.encoding


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel_agent", "0006_run_experiment"),
    ]

    operations = [
        migrations.CreateModel(
            name="SandboxEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=100)),
                ("key", models.TextField()),
                ("value", agent.graph.encoding.ExactJSONField(blank=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="dynmodel_agent.run",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("run", "kind", "key"), name="dynmodel_sandbox_key")],
            },
        ),
    ]
