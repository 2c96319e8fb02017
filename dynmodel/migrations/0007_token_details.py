from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel", "0006_user_preferences"),
    ]

    operations = [
        migrations.CreateModel(
            name="TokenDetails",
            fields=[
                ("digest", models.CharField(max_length=128, primary_key=True, serialize=False)),
                ("name", models.TextField(blank=True)),
                ("scope", models.JSONField()),
            ],
            options={
                "verbose_name": "token details",
                "verbose_name_plural": "token details",
                "default_permissions": (),
            },
        ),
    ]
