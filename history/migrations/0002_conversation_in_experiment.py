from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel_history", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="in_experiment",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
    ]
