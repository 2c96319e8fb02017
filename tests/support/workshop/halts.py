"""Stops a publish for good at the moment that WORKSHOP_HALTS names, so that a test can kill it there."""

import threading

from django.db import connection
from django.db.models.signals import post_save

from dynmodel.signals import model_published
from dynmodel.storage.models import ActiveModel


def halt(**_):
    with connection.cursor() as cursor:
        columns = connection.introspection.get_table_description(cursor, "dyn_item")
    print(*(f"Halted with {column.name}" for column in columns), flush=True)
    threading.Event().wait()


def halt_at(moment):
    if moment == "before the commit":
        post_save.connect(halt, ActiveModel)
    else:
        model_published.connect(halt)
