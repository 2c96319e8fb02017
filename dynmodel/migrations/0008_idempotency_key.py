from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel", "0007_token_details"),
    ]

    operations = [
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("request", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(db_index=True)),
                ("status", models.PositiveSmallIntegerField(null=True)),
                ("change_set", models.UUIDField(null=True)),
                ("entity", models.TextField(null=True)),
                ("outline", models.TextField(default="null")),
                ("values", models.TextField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
