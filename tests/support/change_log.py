"""For tests of what the change log keeps."""

from datetime import timedelta

from django.db import connection
from django.db.models import F

from dynmodel.models import Change
from dynmodel.records import Records
from dynmodel.storage.files import uploads_folder


def deleted(entity, key=1):
    table = Records(entity)
    table.delete(key)
    return table.change_set


def whole_database():
    with connection.cursor() as cursor:
        names = connection.introspection.table_names()
        return str([(cursor.execute(f'SELECT * FROM "{name}"'), cursor.fetchall())[1] for name in names])


def uploads():
    return sorted(file.name for file in uploads_folder().glob("*/*"))


def let_pass(days):
    Change.objects.update(occurred_at=F("occurred_at") - timedelta(days=days))


def keeping(entity, days):
    return {"action": "update_entity", "entity": entity, "history": {"keep_days": days}}
