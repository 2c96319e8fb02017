from django.db import migrations, models

import agent.graph.encoding


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel_agent", "0008_experiments"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="fork",
            field=agent.graph.encoding.ExactJSONField(blank=True, default=None),
        ),
        migrations.AddField(
            model_name="run",
            name="forked_from",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="original_id",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="is_edited",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="task",
            name="taken_over_from",
            field=models.UUIDField(null=True),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("forked_from__isnull", False)), fields=["forked_from"], name="dynmodel_run_fork"
            ),
        ),
    ]
