import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel", "0011_filled_record"),
    ]

    operations = [
        migrations.CreateModel(
            name="SampleSet",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("tables", models.JSONField()),
                ("uids", models.JSONField()),
                ("count", models.PositiveIntegerField()),
                ("created_date", models.DateTimeField(default=django.utils.timezone.now)),
                ("change_set", models.UUIDField(null=True)),
                ("added_date", models.DateTimeField(null=True)),
                ("version", models.PositiveIntegerField(null=True)),
                ("came_with_version", models.BooleanField(default=False)),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
