from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel_agent", "0005_run_automation_depth"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="experiment_id",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="sandbox_id",
            field=models.UUIDField(null=True),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("experiment_id__isnull", False)),
                fields=["experiment_id"],
                name="dynmodel_run_experiment",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("sandbox_id__isnull", False)), fields=["sandbox_id"], name="dynmodel_run_sandbox"
            ),
        ),
    ]
