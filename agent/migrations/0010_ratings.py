from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dynmodel_agent", "0009_forks"),
    ]

    operations = [
        migrations.AddField(
            model_name="evaluationrow",
            name="rated_by",
            field=models.TextField(null=True, verbose_name="rated by"),
        ),
    ]
