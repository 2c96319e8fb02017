from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel_agent", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="user_key",
            field=models.TextField(null=True),
        ),
    ]
