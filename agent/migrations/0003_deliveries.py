import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel", "0009_firing"),
        ("dynmodel_agent", "0002_run_user"),
    ]

    operations = [
        migrations.CreateModel(
            name="AutomationFiring",
            fields=[],
            options={
                "verbose_name": "automation firing",
                "verbose_name_plural": "automation firings",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("dynmodel.firing",),
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("entity", models.TextField()),
                ("automation", models.TextField()),
                ("cron", models.TextField()),
                ("done_until", models.DateTimeField()),
                ("run_id", models.UUIDField(null=True)),
                ("has_failed", models.BooleanField(default=False)),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("entity", "automation"), name="dynmodel_schedule_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveIntegerField()),
                ("receiver", models.TextField()),
                ("record", models.TextField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("WAITING", "Waiting"),
                            ("SENDING", "Sending"),
                            ("DELIVERED", "Delivered"),
                            ("FAILED", "Failed"),
                            ("HELD", "Held back"),
                            ("SKIPPED", "Not sent"),
                        ],
                        default="WAITING",
                        max_length=16,
                    ),
                ),
                ("queued_at", models.DateTimeField()),
                ("tries", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField()),
                ("run_id", models.UUIDField(null=True)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("log", models.JSONField(default=list)),
                ("agent_run_id", models.UUIDField(db_index=True, null=True)),
                ("depth", models.PositiveIntegerField(default=1)),
                (
                    "firing",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="dynmodel.firing"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["status", "receiver", "due_at", "id"], name="dynmodel_delivery_due"),
                    models.Index(fields=["record", "receiver", "status", "id"], name="dynmodel_delivery_turn"),
                ],
            },
        ),
    ]
