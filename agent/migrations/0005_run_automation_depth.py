from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel_agent", "0004_agents_on_records"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="automation_depth",
            field=models.PositiveIntegerField(default=0),
        ),
    ]
