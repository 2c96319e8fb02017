import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
        ("dynmodel", "0009_firing"),
    ]

    operations = [
        migrations.CreateModel(
            name="PersonalView",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("entity", models.TextField()),
                ("label", models.CharField(max_length=80)),
                ("version_id", models.UUIDField()),
                ("choices", models.JSONField()),
                ("is_proposed", models.BooleanField(default=False)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("user", "entity", "label"), name="dynmodel_one_view_label")
                ],
            },
        ),
    ]
